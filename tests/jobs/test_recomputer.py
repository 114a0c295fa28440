from contextlib import ExitStack

from longrecall.jobs import recomputer
from longrecall.log import passages
from longrecall.memory import Memory
from longrecall.text import features, terms
from tests.made_up import ids, said
from tests.serving import eventually


def stored(memory):
    with memory.log.read() as db:
        return passages.ending(db, memory.user_row("ana"), "s", 999)


def test_a_better_word_list_reaches_stored_passages_without_embedding_them_again(
    any_database, settings, monkeypatch, stalled_model
):
    notes = [
        said(f"Row {number} has a {'qat' if number % 5 else 'fence'}.") for number in range(12)
    ]
    with Memory.open(settings) as memory:
        expected = memory.add("ana", "s", notes, wait=True).ids
        before = stored(memory)

    monkeypatch.setitem(terms._PLAIN_FORMS, "qat", "zebu")
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    monkeypatch.setattr(recomputer, "_PASSAGES_A_STEP", 5)
    # Finding the facts anew may be waiting for the model, so that is released before closing.
    with ExitStack() as opened, stalled_model():
        memory = opened.enter_context(Memory.open(settings))
        eventually(lambda: all(p.words == terms.bm25_weights(p.text) for p in stored(memory)))
        after = stored(memory)
        found = memory.search("ana", "zebu", top_k=9, explain=True)
    assert [(p.text, p.vector) for p in after] == [(p.text, p.vector) for p in before]
    assert sorted(ids(found)) == sorted(id for n, id in enumerate(expected) if n % 5)
    assert all("key_words" in hit.explain for hit in found)
