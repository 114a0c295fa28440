"""Runs each page's Python blocks, and its shell blocks that call curl or longrecall, in order.

A page's blocks share their variables, a new server in place of 127.0.0.1:8765, and a working
folder that holds chatgpt-export.zip. `<!-- not run -->` above a block leaves it out.
"""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.importers.samples import KAYAK, zipped
from tests.live import live

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
CALL = re.compile(r"(?:^|[|(;&]|=\S*) *(?:\S*bin/)?(?:curl|longrecall) ", re.MULTILINE)
OWN_SERVER = re.compile(r"(?:http://)?(?:127\.0\.0\.1|localhost):8765")
REACHES_OUT = re.compile(r"\w://|longrecall serve|\b(?:make|pip|docker|git) ")
# Variables are handed from block to block in a file.
SHELL = "set -aeo pipefail; source ../variables\n{}\nexport -p > ../variables"


def examples_in(text):
    """Each with its language, and with blank lines that keep the page's line numbers."""
    for found in BLOCK.finditer(text):
        marked, language, code = found.groups()
        if not marked and (language == "python" or (language == "sh" and CALL.search(code))):
            yield language, "\n" * text.count("\n", 0, found.start(3)) + textwrap.dedent(code)


@pytest.fixture
def run(settings, tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    zipped(work / "chatgpt-export.zip", {"conversations.json": [KAYAK]})
    (tmp_path / "variables").touch()
    (tmp_path / ".curlrc").write_text("fail\n")
    monkeypatch.setenv("CURL_HOME", str(tmp_path))
    monkeypatch.chdir(work)

    def run(text, name):
        namespace = {"__name__": "__main__"}
        for language, code in examples_in(text):
            commands = re.sub(r"#.*", "", OWN_SERVER.sub("", code))
            assert not REACHES_OUT.search(commands), f"Mark <!-- not run -->:\n{code.strip()}"
            code = OWN_SERVER.sub(url, code)
            if language == "python":
                exec(compile(code, name, "exec"), namespace)
            else:
                command = ["bash", "-c", SHELL.format(code), name]
                done = subprocess.run(
                    command, input="", capture_output=True, text=True, timeout=200
                )
                assert done.returncode == 0, f"{code.strip()}\n{done.stdout}{done.stderr}"

    with live(settings, monkeypatch) as (url, llm):
        run.llm = llm
        yield run


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


# The SDKs warn of a model by the date, which must not fail a page that has not changed.
@pytest.mark.filterwarnings("ignore:.*[Mm]odel .* is deprecated")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page.read_text()))], ids=lambda p: p.name
)
def test_the_examples_of_a_page_run(page, run):
    run(page.read_text(), str(page))
    if page.name == "integrations.md":
        assert ["peanuts" in str(body) for body in run.llm.requests] == [True] * 8


def test_an_example_that_fails_is_noticed(run):
    broken = "```sh\ncurl http://127.0.0.1:8765/v1/users\n```\n"
    run(f"<!-- not run -->\n{broken}", "page")
    with pytest.raises(AssertionError, match="401"):
        run(broken, "page")
