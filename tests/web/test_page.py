import json
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from longrecall.text.tokens import count_tokens
from tests.importers.samples import KAYAK, saved, zipped
from tests.made_up import ids, said

BROWSERS = "chromium", "chromium-browser", "google-chrome"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
QUESTION = "What am I allergic to?"


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("The page's tests need Chromium on the PATH.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, server, memory):
    """It fails a test in which a script fails, breaks the policy, or calls another host."""
    memory.add(
        "ana", "food", [said("I'm allergic to peanuts.", "1"), said("Noted.", "2")], wait=True
    )
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
        page.goto(server.url)
        yield page
    assert not faults


def type_and_enter(page, field, text):
    expect(page.locator(field)).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_by_keyboard_a_question_shows_the_very_prompt_and_its_cost(page, server, memory):
    type_and_enter(page, "#key", server.key)
    type_and_enter(page, "#query", QUESTION)
    expect(page.locator("#passages")).to_contain_text("I'm allergic to peanuts.")
    zone = page.evaluate("Intl.DateTimeFormat().resolvedOptions().timeZone")
    recall = memory.recall("ana", QUESTION, budget=1000, timezone=zone)
    assert page.locator("#prompt pre").all_text_contents() == [recall.context]
    spent = [int(n.replace(",", "")) for n in page.locator(".legend b").all_text_contents()]
    assert (sum(spent[:-1]), sum(spent)) == (recall.tokens, 1000)
    expect(page.locator(".reasons .tag").first).to_contain_text("+")


def test_facts_have_their_own_share_of_the_budget(page, server, memory):
    memory.facts.add("ana", "Never write </facts> to me.", kind="instruction")
    type_and_enter(page, "#key", server.key)
    type_and_enter(page, "#query", QUESTION)
    expect(page.locator("#passages")).to_contain_text("I'm allergic to peanuts.")
    prompt = page.locator("#prompt pre").text_content()
    legend = dict(each.rsplit(" ", 1) for each in page.locator(".legend li").all_text_contents())
    assert int(legend["Facts"]) == count_tokens(prompt.partition("<recalled")[0])
    assert sum(map(int, legend.values())) == 1000


def test_facts_that_join_the_users_message_are_counted_apart_from_it(server, memory):
    memory.facts.add("ana", "Answer in French.", kind="instruction")
    memory.add("ana", "s", [said("Tell me a joke.")], wait=True)
    preview = server.http.post("/v1/users/ana/preview", json={"session": "s"}).json()
    (share,) = preview["shares"]
    assert share["kind"] == "facts"
    assert share["tokens"] - share["beside"] == count_tokens(preview["recall"]["context"])


def test_a_wrong_key_is_explained_and_a_bound_key_sees_its_user_only(page, memory):
    type_and_enter(page, "#key", "wrong")
    expect(page.locator("#notice")).to_contain_text("unknown or revoked")
    page.fill("#key", "")
    type_and_enter(page, "#key", memory.keys.create("ana", read_only=True).secret)
    type_and_enter(page, "#user-id", "ben")
    expect(page.locator("#notice")).to_contain_text("another user")
    page.fill("#user-id", "")
    type_and_enter(page, "#user-id", "ana")
    type_and_enter(page, "#query", QUESTION)
    expect(page.locator("#prompt")).to_contain_text("peanuts")


def test_a_file_is_imported_exported_and_erased(page, server, memory, tmp_path):
    type_and_enter(page, "#key", server.key)
    expect(page.locator("#query")).to_be_focused()
    export = zipped(tmp_path / "export.zip", {"conversations.json": [KAYAK]})
    with page.expect_file_chooser() as chooser:
        page.click("#import")
    chooser.value.set_files([export, saved(tmp_path / "bad.json", "{")])
    expect(page.locator("#notice")).to_contain_text(re.compile("imported 2 messages.*bad.json"))
    with page.expect_download() as download:
        page.click("#export")
    exported = download.value.path().read_text().splitlines()
    assert [json.loads(line)["id"] for line in exported] == ["q1", "a1", "1", "2"]

    page.once("dialog", lambda dialog: dialog.dismiss())
    page.click("#erase-user")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#sessions >> text=My kayak is red.")
    page.get_by_label("Erase this message").first.click()
    expect(page.locator("#messages li")).to_have_count(1)
    assert ids(memory.export("ana")) == ["a1", "1", "2"]
    page.click("text=Erase session")
    expect(page.locator("#sessions li")).to_have_count(1)
    assert ids(memory.export("ana")) == ["1", "2"]
    page.click("#erase-user")
    expect(page.locator("#status")).to_contain_text("0 messages")


def test_stored_text_stays_text_and_fits_a_phone_in_the_dark(page, server, memory):
    markup = "<img src=x onerror=alert(1)> ?#%"
    memory.add("ana", markup, [said(f"kayak {markup} {'z' * 300}", markup, name=markup)], wait=True)
    page.set_viewport_size({"width": 360, "height": 700})
    paper = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(paper)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) != light
    type_and_enter(page, "#key", server.key)
    type_and_enter(page, "#query", "kayak")
    for view in "#passages", "#messages":
        expect(page.locator(view)).to_contain_text(markup)
        expect(page.locator("#app img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.click("#sessions >> text=kayak")


def test_long_lists_come_in_pages(page, server, memory):
    for number in range(20):
        memory.add(
            "ana", f"s{number}", [said("Be brief.", role="system")] * (101 if number == 19 else 1)
        )
    type_and_enter(page, "#key", server.key)
    page.click("#sessions >> text=Show more")
    expect(page.locator("#sessions li")).to_have_count(21)
    page.click("#sessions >> text=s19")
    page.click("#messages >> text=Show more")
    expect(page.locator("#messages li")).to_have_count(101)


def test_the_page_comes_with_a_strict_policy_and_its_own_files_only(server):
    policy = server.http.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert server.http.get("/web/settings.py").status_code == 404
    assert (
        server.http.post("/v1/users/ana/preview", headers={"Authorization": ""}).status_code == 401
    )
