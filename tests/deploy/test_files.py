"""What can be promised of the deployment's files without starting them."""

import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from longrecall.settings import DEFAULT_MODEL, Settings

ROOT = Path(__file__).parents[2]
FILES = [*sorted((ROOT / "deploy").glob("[!.]*")), ROOT / ".github/workflows/test.yaml"]


def everywhere(pattern):
    return {found for path in FILES for found in re.findall(pattern, path.read_text())}


def test_the_images_follow_the_client_and_the_default_model():
    client = int(importlib.metadata.version("qdrant-client").split(".")[1])
    # Qdrant promises that a client works with a server that is one minor version away.
    assert {abs(int(minor) - client) for minor in everywhere(r"qdrant:v1\.(\d+)")} <= {0, 1}
    assert everywhere(r"sentence-transformers/[\w-]+") == {DEFAULT_MODEL}


def test_every_variable_is_a_setting():
    names = everywhere(r"LONGRECALL_(?!TEST_)(\w+)")
    assert {"QDRANT_URL"} < names <= {name.upper() for name in Settings.model_fields}


def test_no_secret_has_a_default():
    assert everywhere(r"\$\{\w+(?:KEY|PASSWORD):-[^}]") == set()
    required = {"LONGRECALL_API_KEY", "LONGRECALL_QDRANT_API_KEY", "POSTGRES_PASSWORD"}
    assert everywhere(r"\$\{(\w+):\?") == required


def test_starting_makes_the_missing_secrets_once_and_keeps_them_private(tmp_path):
    up, secrets = shutil.copy(ROOT / "deploy/up", tmp_path), tmp_path / ".env"
    secrets.write_text("POSTGRES_PASSWORD=mine")
    (tmp_path / "docker").symlink_to(shutil.which("echo"))

    def start():
        variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        output = subprocess.check_output([up, "-f", "cluster.yaml"], env=variables, text=True)
        assert output.startswith("compose -f cluster.yaml up --build --wait\n")
        return dict(line.split("=") for line in secrets.read_text().splitlines())

    made = start()
    assert start() == made
    assert made.keys() == everywhere(r"\$\{(\w+):\?")
    assert made.pop("POSTGRES_PASSWORD") == "mine"
    assert [len(secret) for secret in set(made.values())] == [48, 48]
    assert secrets.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("file", "doors"), [("services", []), ("compose", ["longrecall"]), ("cluster", ["proxy"])]
)
def test_only_the_api_is_published_and_only_on_loopback(file, doors):
    services = yaml.safe_load((ROOT / f"deploy/{file}.yaml").read_text())["services"]
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert published == {door: ["127.0.0.1:8765:8765"] for door in doors}
