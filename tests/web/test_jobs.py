"""Each job that the page is for, by keyboard alone and on a phone."""

import json

import pytest
from playwright.sync_api import expect

from tests.importers.samples import KAYAK, saved, zipped
from tests.made_up import ids, said
from tests.web.visitor import FIREFOX

NO_ANSWER = "The server does not answer"


def test_a_newcomer_imports_a_history_and_erases_it(either, page, memory, tmp_path):
    either.start_anew()
    either.type("Key", either.server.key, enter=True)
    either.sees("Nothing is remembered yet")
    either.type("Find a user, or type a new id", "ana", enter=True)
    either.follow("Import a chat history")
    with page.expect_file_chooser() as chooser:
        either.press("Choose files")
    export = zipped(tmp_path / "export.zip", {"conversations.json": [KAYAK]})
    chooser.value.set_files([export, saved(tmp_path / "bad.json", "{")])
    expect(page.locator("#imports .failed")).to_contain_text("bad.json")
    page.reload()
    either.sees("Imported 2 messages in 1 session.")

    either.press("Erase user")
    either.sees("goes for good: 2 messages")
    either.confirm("Erase everything")
    either.sees("Nothing is remembered yet")
    assert memory.status().messages == 0


@pytest.mark.skipif(bool(FIREFOX), reason="Playwright misses a stock Firefox's download of a blob.")
def test_an_export_is_saved_as_a_file(either, page, ana):
    either.visit("#data?user=ana")
    with page.expect_download() as download:
        either.press("Export")
    exported = download.value.path().read_text().splitlines()
    assert [json.loads(line)["id"] for line in exported] == ["allergy", "noted", "kayak", "paint"]


def test_a_recalled_passage_explains_itself_and_opens_its_session(either, page, ana):
    either.visit()
    either.type("Question", "Which paint did you suggest for the kayak?", enter=True)
    passage = either.item("Marine enamel.")
    either.use(passage.locator("summary"))
    expect(passage.locator("dl").get_by_text("Answers a similar question")).to_be_visible()

    either.follow("Which paint suits a kayak?", passage)
    expect(page.locator(".linked")).to_contain_text("Marine enamel.")
    page.reload()
    expect(either.item("Marine enamel.")).to_be_focused()
    page.go_back()
    expect(page.locator("#prompt")).to_contain_text("Marine enamel.")
    expect(page.get_by_label("Question")).to_have_value(
        "Which paint did you suggest for the kayak?"
    )


def test_facts_are_added_pinned_changed_traced_and_dismissed(either, page, memory, ana):
    either.visit()
    either.open("Known")
    with either.losing("**/facts"):
        either.type("Something to remember", "I use a wheelchair.", enter=True)
        either.sees(NO_ANSWER)
    either.press("Add")
    added = either.item("wheelchair")
    either.press("Pin", added)
    expect(added.get_by_text("Pinned")).to_be_visible()
    either.press("Change", added)
    either.type("Text", "Suggest step-free routes.")
    either.reach(page.get_by_role("dialog").locator("select"))
    page.keyboard.press("i")
    if either.on_phone:
        page.keyboard.press("Enter")
    either.confirm("Save")
    expect(page.locator("#instructions")).to_contain_text("Suggest step-free routes.")

    either.follow("Said", either.item("peanuts"))
    expect(page.locator(".linked")).to_contain_text("I'm allergic to peanuts.")
    page.go_back()
    either.press("Dismiss", page.locator("#facts"))
    either.confirm("Dismiss")
    either.does_not_see("peanuts")
    known = [(each.text, each.kind, each.pinned) for each in memory.facts.list("ana").facts]
    assert known == [("Suggest step-free routes.", "instruction", True)]
    assert "allergy" in ids(memory.export("ana"))


def test_a_message_is_found_and_corrected_and_a_failure_keeps_the_typing(either, page, memory, ana):
    either.visit()
    either.open("Search")
    either.type("Words to find", "enamel", enter=True)
    either.press("Correct", either.item("Marine enamel."))
    either.type("Text", "Two-part enamel.")
    with either.losing("**/messages/paint"):
        either.press("Save")
        expect(page.get_by_role("dialog")).to_contain_text(NO_ANSWER)
    either.confirm("Save")
    either.sees("Two-part enamel.")
    either.does_not_see("Marine")
    texts = [each.text for each in memory.messages("ana", "boat").messages]
    assert texts == ["Which paint suits a kayak?", "Two-part enamel."]


def test_a_session_is_found_by_its_title_renamed_and_erased(either, page, memory, ana):
    either.visit()
    either.open("Sessions")
    expect(page.locator(".title")).to_have_text(["Which paint suits a kayak?", "Dinner plans"])
    either.type("Filter by title or id", "dinner")
    expect(page.locator(".title")).to_have_text(["Dinner plans"])
    either.follow("Dinner plans")
    either.press("Rename")
    either.type("Title", "Dinner on Friday", enter=True)
    expect(page.locator("h1")).to_have_text("Dinner on Friday")
    page.go_back()
    expect(page.locator(".title")).to_have_text(["Dinner on Friday"])

    either.follow("Dinner on Friday")
    either.press("Erase session")
    either.sees("with its 2 messages")
    either.confirm("Erase session")
    expect(page.locator(".title")).to_have_text(["Which paint suits a kayak?"])
    assert ids(memory.export("ana")) == ["kayak", "paint"]


def test_forgetting_a_subject_erases_only_what_stays_ticked(either, page, memory, ana):
    zoo = said("Do elephants like peanuts?", "zoo", longrecall_title="Peanuts at the zoo")
    memory.add("ana", "zoo", [zoo], wait=True)
    either.visit()
    either.open("Forget")
    with either.losing("**/forget"):
        either.type("Subject", "peanuts", enter=True)
        either.sees(NO_ANSWER)
    either.press("Try again")
    either.use(either.item("elephants").get_by_role("checkbox"), "Space")
    page.reload()
    expect(either.item("elephants").get_by_role("checkbox")).not_to_be_checked()
    assert "peanuts" not in page.url
    assert memory.status().messages == 5

    either.press("Erase 2 messages, 1 fact and 1 title…")
    either.confirm("Erase for good")
    either.does_not_see("satay")
    assert ids(memory.export("ana")) == ["kayak", "paint", "zoo"]
    assert not memory.facts.list("ana").facts
    assert not any(session.title for session in memory.sessions("ana").sessions)


def test_a_message_that_is_spared_keeps_its_facts(visitor, memory):
    memory.add("ana", "s", [said("I'm allergic to peanuts. My sister is Priya.")], wait=True)
    visitor.visit("#forget?user=ana")
    visitor.type("Subject", "Priya", enter=True)
    visitor.sees("Erase 1 message and 2 facts")
    visitor.use(visitor.item("peanuts. My sister").get_by_role("checkbox"), "Space")
    visitor.sees("Nothing is ticked")


def test_a_long_title_leaves_room_for_the_messages_on_a_phone(visitor, page, memory):
    memory.add("ana", "s", [said("Hello", longrecall_title="A long title. " * 70)])
    visitor.use_phone()
    visitor.visit("#session?user=ana&session=s")
    expect(page.get_by_role("heading")).to_be_in_viewport(ratio=1)
    expect(visitor.item("Hello")).to_be_in_viewport()
