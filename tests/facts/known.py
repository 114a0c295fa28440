"""Sentences that are clearly facts, and ways to look at what is known of a user."""

import json

from longrecall import import_files
from tests.made_up import said
from tests.serving import eventually

PEANUTS = "I'm allergic to peanuts."
CELLO = "I play the cello."
LEEDS = "I live in Leeds."
METRIC = "Always use metric units."
RECIPE = "Give me a recipe for a snack."


def tell(memory, *texts, user="ana", session="s"):
    memory.add(user, session, [said(text) for text in texts], wait=True)


def listed(memory, user="ana"):
    return {fact.text: fact for fact in memory.facts.list(user).facts}


def recalled(memory, query=RECIPE, user="ana", **options):
    return {fact.text for fact in memory.recall(user, query, **options).facts}


def described(memory, user="ana"):
    """Leaves out the ids, since those of said facts differ from user to user."""
    return {text: fact.model_dump(exclude={"id"}) for text, fact in listed(memory, user).items()}


def curate(memory):
    """Does one of each thing that a person can do, and returns `described`."""
    tell(memory, PEANUTS, CELLO, LEEDS, METRIC)
    facts = listed(memory)
    memory.facts.change("ana", facts[CELLO].id, pinned=True)
    memory.facts.change("ana", facts[LEEDS].id, text="I live in York.")
    memory.facts.dismiss("ana", facts[PEANUTS].id)
    memory.facts.add("ana", "Sign off as Jeeves.", kind="instruction", pinned=True)
    assert set(listed(memory)) == {CELLO, "I live in York.", METRIC, "Sign off as Jeeves."}
    return described(memory)


def export_to(path, memory, user="ana"):
    path.write_text("".join(line.to_line() for line in memory.export(user)), encoding="utf-8")
    return path


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def import_from(path, memory, user, **options):
    report = import_files(memory, user, path, **options)
    assert (report.refused, report.unreadable) == (0, [])
    eventually(lambda: not memory.progress(user).pending)
    return report
