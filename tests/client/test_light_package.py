import ast
import re
import subprocess
import sys
import sysconfig
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FRAMEWORKS = {"agents", "langchain", "langchain_core", "langgraph", "pydantic_ai"}


def built(project, target, into):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", into / target]
    subprocess.run(command, cwd=project, check=True)
    return next((into / target).iterdir())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that `pip install --target` would make of the sdist."""
    folder = tmp_path_factory.mktemp("light")
    with tarfile.open(built(ROOT / "client", "sdist", folder)) as sdist:
        for member in sdist:
            (path := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sdist.extractfile(member).read())
    with zipfile.ZipFile(built(next(folder.glob("*/PKG-INFO")).parent, "wheel", folder)) as wheel:
        wheel.extractall(folder / "installed")
    return folder / "installed"


def python(*arguments, path):
    """Without `site`, Python does not see this checkout's editable install."""
    env = {"PYTHONPATH": ":".join(map(str, [*path, sysconfig.get_path("purelib")]))}
    command = [sys.executable, "-S", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def imports_in(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_module(folder, name):
    path = folder.joinpath(*name.split("."))
    return path.is_dir() or path.with_suffix(".py").is_file()


def test_the_light_package_holds_or_requires_all_that_it_imports(installed):
    light = installed / "longrecall_client"
    # The package's own __init__.py names Memory for type checkers.
    names = {name for file in light.glob("*/*/**/*.py") for name in imports_in(file)}
    names |= {name for file in light.glob("*/[!_]*.py") for name in imports_in(file)}
    ours = {name for name in names if is_module(ROOT / "server", name)}
    assert "longrecall.errors" in ours
    assert {name for name in ours if not is_module(light, name)} == set()

    project = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    required = {re.match(r"[\w-]+", each)[0] for each in project["dependencies"]}
    libraries = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    libraries -= FRAMEWORKS | {"longrecall", "pydantic_core"}
    distributions = packages_distributions()
    assert {distributions[library][0] for library in libraries} <= required


def test_the_light_package_calls_a_server_and_says_what_memory_needs(installed, server):
    code = f"""
import longrecall.integrations
from longrecall import AsyncClient, Client, import_files
print(Client({server.url!r}, {server.key!r}).status().messages)
from longrecall import Memory
"""
    done = python("-c", code, path=[installed])
    assert done.stdout == "0\n"
    assert "only the light package longrecall-client is installed" in done.stderr


def test_the_light_package_neither_hides_nor_overwrites_the_whole_one(installed):
    assert not (installed / "longrecall").exists()
    done = python("-m", "longrecall", "--help", path=[installed, ROOT / "server"])
    assert "serve" in done.stdout, done.stderr
