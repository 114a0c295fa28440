import inspect
import subprocess
import sys

import pytest

import longrecall
from longrecall import AsyncClient, Client, Memory
from longrecall.client.calls import Verb
from longrecall.client.verbs import Verbs

HEAVY = {"numpy", "sqlalchemy", "fastapi", "rich", "torch", "onnxruntime", "tiktoken", "mcp"}


def test_the_package_exports_these_names():
    names = " ".join(getattr(longrecall, name).__name__ for name in longrecall.__all__)
    assert names == "AsyncClient Client Hit LongrecallError Memory Message Recall import_files"
    assert not hasattr(longrecall, "Nothing")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from longrecall import Client, AsyncClient, import_files; Client()", HEAVY),
        ("import longrecall.cli", HEAVY | {"pydantic", "httpcore", "httpx"}),
    ],
)
def test_starting_loads_only_what_it_needs(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize("client", [Client, AsyncClient])
def test_a_client_takes_the_arguments_that_memory_takes(client):
    def parameters(method):
        found = inspect.signature(method).parameters.values()
        # Whether a recall may use the language model is a client's key's to say.
        return [(each.name, each.kind, each.default) for each in found if each.name != "llm"]

    verbs = [name for name, member in vars(Verbs).items() if isinstance(member, Verb)]
    assert {"add", "search", "recall", "chat", "forget_user", "status"} < set(verbs)
    for name in [*verbs, "export"]:
        assert parameters(getattr(client, name)) == parameters(getattr(Memory, name))
