"""What can be promised of the deployment's files without starting them."""

import importlib.metadata
import re
from pathlib import Path

import pytest
import yaml

from longrecall.settings import DEFAULT_MODEL, Settings

ROOT = Path(__file__).parents[2]
FILES = [*sorted((ROOT / "deploy").glob("[!.]*")), ROOT / ".github/workflows/test.yaml"]


def everywhere(pattern):
    return {found for path in FILES for found in re.findall(pattern, path.read_text())}


def test_the_images_follow_the_client_and_the_default_model():
    minor = importlib.metadata.version("qdrant-client").rpartition(".")[0]
    assert everywhere(r"qdrant/qdrant:v(\d+\.\d+)\.\d+") == {minor}
    assert everywhere(r"sentence-transformers/[\w-]+") == {DEFAULT_MODEL}


def test_every_variable_is_a_setting():
    names = everywhere(r"LONGRECALL_(?!TEST_)(\w+)")
    assert {"QDRANT_URL"} < names <= {name.upper() for name in Settings.model_fields}


def test_no_secret_has_a_default():
    assert everywhere(r"\$\{\w+(?:KEY|PASSWORD):-[^}]") == set()
    required = {"LONGRECALL_API_KEY", "LONGRECALL_QDRANT_API_KEY", "POSTGRES_PASSWORD"}
    assert everywhere(r"\$\{(\w+):\?") == required


@pytest.mark.parametrize(
    ("file", "doors"), [("services", []), ("compose", ["longrecall"]), ("cluster", ["proxy"])]
)
def test_only_the_api_is_published_and_only_on_loopback(file, doors):
    services = yaml.safe_load((ROOT / f"deploy/{file}.yaml").read_text())["services"]
    published = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert published == {door: ["127.0.0.1:8765:8765"] for door in doors}
