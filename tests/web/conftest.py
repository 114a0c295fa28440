import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.made_up import said
from tests.serving import serving
from tests.web.visitor import FIREFOX, Visitor

CHROMIUMS = "chromium", "chromium-browser", "google-chrome"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
THRIFTY = ["--disable-gpu", "--in-process-gpu", "--enable-features=NetworkServiceInProcess2"]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        if FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        elif path := next(filter(None, map(shutil.which, CHROMIUMS)), None):
            yield playwright.chromium.launch(executable_path=path, args=QUIET + THRIFTY)
        else:
            pytest.skip("The page's tests need Chromium on the PATH.")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    with Memory.open(Settings(data=tmp_path_factory.mktemp("page") / "data")) as memory:
        yield memory


@pytest.fixture(scope="module")
def server(opened):
    with serving(opened) as server:
        yield server


@pytest.fixture
def memory(opened):
    """The tests of a file share one server for speed, and each leaves it empty."""
    yield opened
    for user in opened.users(limit=1000).users:
        opened.forget_user(user.id)


@pytest.fixture
def ana(memory):
    food = [
        said("I'm allergic to peanuts.", "allergy", longrecall_title="Dinner plans"),
        said("Noted: no peanuts, and no satay sauce.", "noted", "assistant"),
    ]
    boat = [
        said("Which paint suits a kayak?", "kayak"),
        said("Marine enamel.", "paint", "assistant"),
    ]
    memory.add("ana", "food", food)
    memory.add("ana", "boat", boat, wait=True)


@pytest.fixture(scope="module")
def page(browser):
    """The tests of a file share one tab too, since loading the page takes most of their time."""
    return browser.new_page()


@pytest.fixture
def visitor(page, server, memory):
    """It fails a test in which a script fails, breaks the policy, or calls another host."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Policy" in line.text and faults.append(line.text),
        "request": lambda sent: server.url in sent.url or faults.append(sent.url),
        "requestfailed": lambda sent: print(sent.url, sent.failure),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    visitor = Visitor(page, server)
    yield visitor
    visitor.leave()
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not faults


@pytest.fixture(params=["keyboard", "phone"])
def either(request, visitor):
    """Runs a test twice: by keyboard alone, and by pointer at a phone's width."""
    if request.param == "phone":
        visitor.use_phone()
    return visitor
