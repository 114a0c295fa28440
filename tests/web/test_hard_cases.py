"""Failures, long histories, odd keys and odd text."""

import re

import pytest
from playwright.sync_api import expect

from longrecall.ranking.signals import SIGNALS
from longrecall.text.tokens import count_tokens
from tests.importers.samples import saved
from tests.made_up import ids, said
from tests.serving import eventually
from tests.web.visitor import FIREFOX

QUESTION = "Which paint did you suggest for the kayak?"
ESSAY = " ".join(f"Harbour {n} dries out at low tide, so mind the mud." for n in range(700))


def figures(page):
    legend = page.locator(".legend li").all_text_contents()
    return {name: int(n.replace(",", "")) for name, n in (each.rsplit(" ", 1) for each in legend)}


def test_the_very_prompt_is_shown_and_facts_have_their_share_of_it(visitor, page, memory, ana):
    memory.facts.add("ana", "Never write </facts> to me.", kind="instruction")
    visitor.visit()
    visitor.type("Token budget", "600")
    visitor.type("Question", QUESTION, enter=True)
    expect(page.locator("#facts")).to_contain_text("Never write </facts> to me.")
    zone = page.evaluate("Intl.DateTimeFormat().resolvedOptions().timeZone")
    recall = memory.recall("ana", QUESTION, budget=600, timezone=zone)
    assert page.locator("#prompt pre").all_text_contents() == [recall.context]
    spent = figures(page)
    assert spent["Facts"] == count_tokens(recall.context.partition("<recalled")[0])
    assert (spent["Unused"], sum(spent.values())) == (600 - recall.tokens, 600)


def test_facts_that_join_the_users_message_are_counted_apart_from_it(server, memory):
    memory.facts.add("ana", "Answer in French.", kind="instruction")
    memory.add("ana", "s", [said("Be brief.", role="system"), said("Tell me a joke.")], wait=True)
    preview = server.http.post("/v1/users/ana/preview", json={"session": "s"}).json()
    spent, recall = preview["spent"], preview["recall"]
    assert (spent["facts"], spent["recalled"]) == (count_tokens(recall["context"]), 0)
    assert spent["system"] == preview["tokens"][0]
    assert count_tokens("Tell me a joke.") < spent["turns"] < 15
    assert sum(spent.values()) == recall["tokens"]


def test_every_signal_has_plain_words_and_a_new_one_is_still_shown(visitor, page):
    visitor.visit()
    known, shown = page.evaluate("""async () => {
      const { REASONS, reasonsView } = await import("./web/reasons.js");
      const view = reasonsView({ explain: { brand_new: 2 }, score: 2 });
      return [Object.keys(REASONS), view.textContent];
    }""")
    assert set(known) >= {*SIGNALS, "repeat", "correction"}, "Add it to web/reasons.js."
    assert "brand new" in shown


def test_a_session_whose_last_answer_is_over_the_default_budget_can_be_asked(
    visitor, page, memory, ana
):
    memory.add("ana", "long", [said("List harbours."), said("tide " * 9000, role="assistant")])
    visitor.visit("#session?user=ana&session=long")
    visitor.follow("Ask in this session")
    visitor.type("Question", QUESTION, enter=True)
    visitor.sees("so the budget was raised")
    expect(visitor.item("Marine enamel.")).to_be_visible()
    visitor.type("Token budget", "100", enter=True)
    visitor.sees("over this budget")
    visitor.does_not_see("Marine enamel.")
    visitor.follow("Ask with", page.get_by_role("alert"))
    expect(visitor.item("Marine enamel.")).to_be_visible()


def test_a_slow_or_failed_question_never_shows_another_answer(visitor, page, memory, ana):
    visitor.visit()
    visitor.type("Question", QUESTION, enter=True)
    visitor.sees("Marine enamel.")
    held = []
    page.route("**/preview", lambda route: held.append(route))
    visitor.type("Question", "What am I allergic to?", enter=True)
    visitor.sees("Loading…")
    expect(page.locator("#prompt")).to_have_count(0)

    page.get_by_label("Question").fill("And the third?")
    page.keyboard.press("Enter")
    eventually(lambda: page.evaluate("true") and len(held) == 2)
    held[1].abort()
    with page.expect_response("**/preview"):
        held[0].continue_()
    visitor.sees("The server does not answer")
    visitor.does_not_see("peanuts")

    page.unroute("**/preview")
    page.go_back()
    page.go_back()
    visitor.press("Erase", visitor.item("Marine enamel."))
    visitor.confirm("Erase message")
    visitor.does_not_see("Marine enamel.")
    visitor.does_not_see("does not answer")
    assert "paint" not in ids(memory.export("ana"))


def test_erasing_an_excerpt_first_shows_the_whole_message(visitor, page, memory):
    text = f"{ESSAY[:3000]}\n\nThe spare key is under the blue anchor."
    memory.add("ana", "s", [said(text, role="assistant")], wait=True)
    visitor.visit("#search?user=ana&q=spare+key")
    hit = visitor.item("blue anchor")
    expect(hit).not_to_contain_text("Harbour 0 ")
    visitor.press("Erase", hit)
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"with all its {len(text):,} characters")
    expect(dialog).to_contain_text("Harbour 0 ")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    assert memory.status().messages == 1


@pytest.fixture
def long_session(memory):
    # System messages are not embedded, which keeps this quick.
    memory.add("ana", "s", [said(f"Note {n}.", f"m{n}", "system") for n in range(2000)])


def test_the_place_in_a_long_session_survives_an_erasure_a_reload_and_back(
    either, page, long_session
):
    either.visit("#session?user=ana&session=s&message=m1500")
    either.press("Erase", either.item("Note 1500."))
    either.confirm("Erase message")
    expect(either.item("Note 1501.")).to_be_focused()
    expect(either.item("Note 1501.")).to_be_in_viewport()
    either.does_not_see("Note 1500.")

    either.item("Note 1520.").evaluate("(item) => item.scrollIntoView()")
    expect(page).to_have_url(re.compile("message=m15(1[5-9]|20)"))
    top = either.item("Note 1520.").bounding_box()["y"]
    page.reload()
    expect(either.item("Note 1520.")).to_be_in_viewport()
    either.open("Sessions")
    either.follow("1,999 messages")
    expect(either.item("Note 0.")).to_be_in_viewport()
    page.go_back()
    page.go_back()
    expect(either.item("Note 1520.")).to_be_in_viewport()
    assert either.item("Note 1520.").bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_session_is_crossed_in_a_few_keys_none_of_which_erases(visitor, page, long_session):
    visitor.visit("#session?user=ana&session=s")
    visitor.press("Show later messages")
    expect(visitor.item("Note 50.")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    visitor.follow("Latest")
    expect(visitor.item("Note 1999.")).to_be_in_viewport()
    visitor.press("Show earlier messages")
    expect(visitor.item("Note 1949.")).to_be_focused()
    expect(page.locator(".message")).to_have_count(100)

    visitor.visit("#session?user=ana&session=s&message=gone")
    visitor.sees("That message is no longer stored.")


def test_many_users_are_paged_and_filtered(visitor, page, memory):
    for number in range(35):
        memory.add(f"user-{number}", "s", [said("Be brief.", role="system")])
    visitor.visit("#users")
    visitor.press("Show more")
    expect(page.locator(".row")).to_have_count(35)
    page.reload()
    expect(page.locator(".row")).to_have_count(35)
    visitor.type("Find a user, or type a new id", "r-27")
    expect(page.locator(".row")).to_have_count(1)
    visitor.follow("user-27")
    expect(page.locator("#user")).to_have_text("user-27")


def test_an_imports_progress_stays_and_a_lost_server_is_explained(
    visitor, page, memory, stalled_model, tmp_path
):
    notes = [said(f"The kayak's note {n}.", f"m{n}", session="s") for n in range(5)]
    visitor.visit("#data?user=ana")
    held = []
    page.route("**/import?*", lambda route: held.append(route))
    page.set_input_files("[type=file]", saved(tmp_path / "notes.json", notes))
    eventually(lambda: page.evaluate("true") and held)
    with stalled_model():
        # The request is held back, and these stand for its first batch.
        memory.add("ana", "s", [said(each["content"], each["id"]) for each in notes[:3]])
        visitor.open("Ask")
        visitor.type("Question", "kayak", enter=True)
        visitor.sees("3 messages stored so far")
        held[0].abort()
        visitor.sees("At least 3 messages are stored.")
        visitor.sees("Import the same file again")
        page.unroute("**/import?*")
        visitor.press("Try again")
        visitor.sees("Imported 2 messages")
        visitor.sees("0 of 5 messages are read")
    expect(page.locator("#progress")).to_be_empty()
    visitor.sees("Stored already: 3.")


def test_the_page_says_what_is_so_of_a_key(visitor, page, memory, server, ana):
    visitor.start_anew()
    visitor.type("Key", f"“{server.key}”", enter=True)
    visitor.sees("The key holds the character “ (U+201C)")
    visitor.type("Key", "wrong", enter=True)
    visitor.sees("unknown or revoked")

    key = memory.keys.create("ana", read_only=True)
    visitor.type("Key", key.secret, enter=True)
    visitor.sees("Read-only")
    for place in "search?q=peanuts", "known?", "session?session=food", "data?", "forget?":
        page.goto(f"{server.url}/#{place}&user=ana")
        visitor.does_not_see("Loading")
        offered = set(page.locator("main button").all_text_contents())
        assert offered <= {"Search", "Export"}
    page.goto(f"{server.url}/#ask?user=ben")
    visitor.sees("the key is for another user")
    visitor.follow("ana")

    visitor.open("Known")
    visitor.sees("peanuts")
    memory.keys.revoke(key.id)
    visitor.open("Sessions")
    visitor.sees("unknown or revoked")
    expect(page.get_by_label("Key")).to_be_empty()
    expect(page.get_by_role("navigation")).to_be_hidden()


def test_an_id_with_a_space_at_its_end_is_told_from_the_one_without(visitor, page, ana):
    visitor.start_anew()
    visitor.type("Key", visitor.server.key, enter=True)
    visitor.follow("ana", page.locator("#user"))
    visitor.type("Find a user, or type a new id", "ana ", enter=True)
    visitor.sees("No messages are stored for “ana␣”. This id has a space at one end.")
    visitor.follow("ana", page.locator("#progress"))
    visitor.open("Sessions")
    visitor.sees("Dinner plans")
    visitor.press("Sign out")
    expect(page.get_by_label("Key")).to_be_empty()


def test_stored_text_stays_text_in_every_view(visitor, page, memory, server):
    markup = "<img src=x onerror=alert(1)> ?#%&"
    text = f"I keep a kayak. {markup} {'z' * 300}"
    memory.add(
        markup, markup, [said(text, markup, name=markup, longrecall_title=markup)], wait=True
    )
    memory.facts.add(markup, text, pinned=True)
    visitor.use_phone()
    visitor.visit("#users")
    visitor.follow(markup, page.locator("main"))
    for view, label in ("Ask", "Question"), ("Search", "Words to find"), ("Forget", "Subject"):
        visitor.open(view)
        visitor.type(label, "kayak", enter=True)
        visitor.sees(text)
        expect(page.locator("main img")).to_have_count(0)
    for view in "Known", "Sessions":
        visitor.open(view)
        expect(page.locator("main")).to_contain_text(markup)
    visitor.follow(markup, page.locator("main"))
    visitor.press("Erase")
    expect(page.get_by_role("dialog")).to_contain_text(text)
    expect(page.locator("img")).to_have_count(1)


def test_mixed_scripts_tables_calls_and_refusals_are_readable(visitor, page, memory):
    hebrew = "Python היא שפה טובה, אבל אני מעדיף C++ בגלל המהירות."
    reply = "הנה:\n```\nprint(1);\n```\n| Port | Tide |\n|---|---|\n| Leith | **high** |"
    call = {"id": "c", "type": "custom", "custom": {"name": "shell", "input": "ls -la"}}
    messages = [
        said(hebrew),
        said(reply, role="assistant"),
        said(None, role="assistant", tool_calls=[call]),
        said(None, role="assistant", refusal="I cannot help with that."),
        said([{"type": "input_text", "text": "Look."}, {"type": "hologram"}]),
    ]
    memory.add("ana", "s", messages)
    visitor.visit("#session?user=ana&session=s")
    line = page.locator(".message .text p").first
    expect(line).to_have_text(hebrew)
    python, cpp = (line.get_by_text(word, exact=True).bounding_box() for word in ("Python", "C++"))
    assert python["x"] > cpp["x"]
    expect(page.locator("pre", has_text="print(1);")).to_have_css("direction", "ltr")
    expect(page.get_by_role("cell")).to_have_text(["Leith", "high"])
    for text in "Calls shell ls -la", "Refused I cannot help with that.", "Look.", "“hologram”":
        visitor.sees(text)


def test_the_reference_needs_no_other_host_and_its_examples_run(visitor, page, server, memory):
    page.goto(f"{server.url}/docs")
    paths = server.http.get("/openapi.json").json()["paths"]
    expect(page.locator(".call")).to_have_count(sum(map(len, paths.values())))
    visitor.type("Key, for trying a call", server.key)
    page.locator(".call").evaluate_all("(calls) => calls.forEach((call) => (call.open = true))")
    expect(page.get_by_role("button", name="Send")).to_have_count(page.locator(".call").count())
    visitor.does_not_see("undefined")

    add = page.locator(".call", has_text=re.compile(r"^POST \S+{session}/messages"))
    add.get_by_text("Fields of Message", exact=True).click()
    expect(add).to_contain_text("Unique within the user")
    add.get_by_role("button", name="Send").click()
    expect(add.locator(".answer")).to_contain_text("201")
    assert ids(memory.export("ana")) == ["m1"]


@pytest.mark.skipif(bool(FIREFOX), reason="Playwright cannot set a stock Firefox's colour scheme.")
def test_the_page_follows_the_systems_dark_mode(visitor, page):
    visitor.visit()
    papers = set()
    for scheme in "dark", "light":
        page.emulate_media(color_scheme=scheme)
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(papers) == 2


def test_the_pages_come_with_a_strict_policy_and_their_own_files_only(server):
    for path in "/", "/docs":
        policy = server.http.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    for path in "/web/settings.py", "/web/%2e%2e/settings.py", "/web/views":
        assert server.http.get(path).status_code == 404
