import inspect
import subprocess
import sys

import pytest

import longrecall
from longrecall import AsyncClient, Client, Memory
from longrecall.client.verbs import FactList
from longrecall.interface import FactVerbs, MemoryVerbs
from longrecall.memory.facts import Facts

HEAVY = {"numpy", "sqlalchemy", "fastapi", "torch", "onnxruntime", "tiktoken", "mcp"}


def test_the_package_exports_these_names():
    names = " ".join(getattr(longrecall, name).__name__ for name in longrecall.__all__)
    assert names == "AsyncClient Client Hit LongrecallError Memory Message Recall import_files"
    assert not hasattr(longrecall, "Nothing")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from longrecall import Client, AsyncClient, import_files; Client()", HEAVY),
        ("import longrecall.cli", HEAVY | {"rich", "pydantic", "httpcore", "httpx"}),
    ],
)
def test_starting_loads_only_what_it_needs(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize("kind", [Client, AsyncClient, Memory])
def test_every_verb_has_the_signature_of_the_protocol(kind):
    def signature(owner, name):
        found = inspect.signature(getattr(owner, name))
        # Only Memory takes `llm`. For a client, its key decides that.
        parameters = [(p.name, p.kind, p.default) for p in found.parameters.values()]
        result = str(found.return_annotation).replace("AsyncIterator", "Iterator")
        return [each for each in parameters if each[0] != "llm"], result

    verbs = {name for name in vars(MemoryVerbs) if not name.startswith("_")} - {"facts", "keys"}
    assert {"add", "search", "recall", "chat", "export", "status"} < verbs
    for name in verbs:
        assert signature(kind, name) == signature(MemoryVerbs, name)
    for name in "add", "change", "dismiss", "list":
        assert signature(Facts if kind is Memory else FactList, name) == signature(FactVerbs, name)
