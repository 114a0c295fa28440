import itertools
from typing import get_args

import pytest

from longrecall.errors import InvalidInput, OverBudget
from longrecall.requests import (
    RecallOptions,
    RecallRequest,
    SearchOptions,
    SearchRequest,
    Strategy,
)
from tests.prompt.histories import (
    assistant,
    calling,
    counted,
    result,
    said_in,
    small_talk,
    user,
)
from tests.upstream import disorder_in, fault_in

LONG = "Line after line of output follows here. " * 500
PEANUTS = "I am allergic to peanuts."


@pytest.fixture
def recall(memory):
    """Adds messages to one session, and recalls in it."""

    def add_and_recall(messages=(), **options):
        if messages:
            memory.add("ana", "now", messages)
        found = memory.recall("ana", session="now", **options)
        assert fault_in(found.messages) is None
        assert disorder_in(found.messages) is None
        assert counted(found.messages) <= found.tokens <= found.budget
        return found

    return add_and_recall


def ids(start, end):
    return [f"m{n}" for n in range(start, end)]


def test_the_library_takes_every_field_that_the_api_does():
    assert {*RecallOptions.__annotations__, "query"} == set(RecallRequest.model_fields)
    assert {*SearchOptions.__annotations__, "query"} == set(SearchRequest.model_fields)


def test_each_strategy_keeps_its_own_number_of_messages(recall):
    recall(small_talk(61))
    kept = {"full": 61, "window": 19, "truncate": 61, "summary": 9, "hybrid": 15, "recall": 61}
    for strategy, count in kept.items():
        found = recall(strategy=strategy)
        assert (found.recent, found.omitted) == (ids(61 - count, 61), 61 - count)
        assert bool(found.summary) == (strategy in ("summary", "hybrid"))
        assert found.tokens == counted(found.messages)


def test_truncate_keeps_as_many_as_fit(recall):
    history = small_talk(41)
    exact = counted([{"role": m["role"], "content": m["content"]} for m in history[-7:]])
    assert recall(history, strategy="truncate", budget=exact).recent == ids(34, 41)
    assert recall(strategy="truncate", budget=exact - 1).recent == ids(36, 41)


def test_full_says_how_many_tokens_it_needs(recall):
    tokens = recall(small_talk(41), strategy="full").tokens
    with pytest.raises(OverBudget, match=f"needs {tokens} tokens"):
        recall(strategy="full", budget=100)


def test_the_newest_system_prompt_is_first_and_counted(recall):
    old, new = {"role": "system", "content": "Old."}, {"role": "system", "content": "Be brief."}
    also = {"role": "developer", "content": "In French."}
    history = [old, *small_talk(40), new, also, *small_talk(41, 40)]
    found = recall(history, strategy="window", recent=4)
    assert found.messages[0] == {"role": "system", "content": "Be brief.\n\nIn French."}
    assert (len(found.messages), found.omitted) == (4, 79)
    assert found.tokens == counted(found.messages)
    assert recall(system="Mine.").messages[0] == {"role": "system", "content": "Mine."}
    assert recall(system="").messages[0]["role"] != "system"


def test_tool_result_never_outlives_its_call(recall):
    group = [calling("a", "b", id="c"), result("a", id="ra"), result("b", id="rb")]
    recall([user("Look."), *group, assistant("Found."), user("Thanks.")])
    seen = set()
    for strategy, recent, budget in itertools.product(
        ["window", "summary", "hybrid", "recall"], range(7), range(10, 130, 9)
    ):
        found = recall(strategy=strategy, recent=recent, budget=budget, top_k=0)
        seen.add(len({"c", "ra", "rb"} & set(found.recent)))
    assert seen == {0, 3}


def test_the_question_stays_through_any_number_of_tool_rounds(recall):
    rounds = [m for n in range(5) for m in (calling(f"c{n}"), result(f"c{n}"))]
    found = recall([*small_talk(6), user("Which?", "q"), *rounds], recent=4)
    assert (found.recent[0], len(found.recent)) == ("q", 11)


def test_a_call_with_no_result_is_left_out(recall):
    assert recall([user("Look.", "q"), calling("a")]).recent == ["q"]
    assert recall([user("Never mind.", "n")]).recent == ["q", "n"]
    found = recall([calling("a", "b", id="half"), result("b", id="r")])
    assert [call["id"] for call in found.messages[-2]["tool_calls"]] == ["b"]
    assert found.cut == ["half"]


def test_repeated_call_ids_and_results_are_all_shown(recall):
    twice = [calling("a"), result("a", "One."), result("a", "Two.")]
    alike = [calling("a", "a"), result("a", "Three."), result("a", "Four.")]
    found = recall([user("Look."), *twice, *alike])
    results = [m["content"] for m in found.messages if m["role"] == "tool"]
    assert (results, found.omitted) == (["One.\nTwo.", "Three.", "Four."], 0)


def test_a_session_with_no_user_message_keeps_to_its_window(recall):
    assert recall(small_talk(20)[1::2], recent=2).recent == ["m17", "m19"]


def test_long_tool_arguments_count(recall):
    history = [
        user("Write."),
        calling("a", arguments="word " * 2000),
        result("a"),
        user("Ok?", "q"),
    ]
    assert recall(history, budget=300, top_k=0).recent == ["q"]


def test_results_in_the_newest_turn_are_cut_oldest_first_and_marked(recall):
    rounds = [m for id in "abc" for m in (calling(id), result(id, LONG, id))]
    found = recall([user("Look."), *rounds], budget=5000)
    first, second, third = (m["content"] for m in found.messages if m["role"] == "tool")
    assert (found.cut, first, third) == (["a", "b"], f"[{len(LONG)} characters cut]", LONG)
    start, mark = second.rsplit("\n", 1)
    assert LONG.startswith(start)
    assert mark == f"[{len(LONG) - len(start)} characters cut]"
    assert found.tokens > 4990


def test_an_older_oversized_result_does_not_empty_the_window(recall):
    history = [user("Look.", "q"), calling("a"), result("a", LONG * 2, "r"), user("And?")]
    found = recall(history, strategy="window", budget=1000)
    assert (found.recent[0], found.cut) == ("q", ["r"])


def test_a_question_is_never_cut(recall):
    with pytest.raises(OverBudget) as raised:
        recall([user(LONG)], budget=500)
    assert raised.value.facts == {"tokens_needed": counted([{"role": "user", "content": LONG}])}


def test_names_pass_openais_rule_and_stay_apart(recall):
    names = "Zoë O'Neil", "李雷", "韩梅梅"
    found = recall([m for name in names for m in (user("Hi.", name=name), assistant("Hi."))])
    first, second, third = (message["name"] for message in found.messages[::2])
    assert first == "Zoe_O_Neil"
    assert second != third


def test_an_image_is_charged_and_stays_while_it_fits(recall):
    parts = [{"type": "text", "text": "My kayak"}, {"type": "image_url", "image_url": {"url": "u"}}]
    found = recall([user(parts)])
    assert found.messages[0]["content"] == parts
    assert found.tokens - recall(image_tokens=85).tokens == 1000 - 85
    assert recall([assistant("Nice."), user("Its colour?")]).messages[0]["content"] == parts
    for strategy in "recall", "full":
        assert said_in(recall(budget=900, strategy=strategy).messages[:1]) == "My kayak\n[image]"


@pytest.mark.parametrize("strategy", get_args(Strategy))
def test_top_k_adds_recalled_passages_where_the_layout_says(memory, recall, strategy):
    memory.add("ana", "past", [user(PEANUTS)], wait=True)
    recall([*small_talk(30), user("What am I allergic to?")])
    options = {"strategy": strategy, "top_k": 1, "system": "Be brief."}
    plain, cached = recall(**options), recall(**options, layout="cache")
    assert PEANUTS in plain.context
    assert f"{plain.context}\n\nRemark" in plain.messages[1]["content"]
    assert plain.prefix_tokens == counted(plain.messages[:1]) - 3
    assert cached.messages[-1]["content"] == f"{cached.context}\n\nWhat am I allergic to?"
    assert cached.prefix_tokens == counted(cached.messages[:-1]) - 3
    assert (plain.tokens, cached.tokens) == (counted(plain.messages), counted(cached.messages))


def test_long_recent_messages_do_not_crowd_recall_out(memory, recall):
    memory.add("ana", "past", [user(PEANUTS)], wait=True)
    history = [user("Print."), assistant(LONG[:4800]), user("What am I allergic to?")]
    assert PEANUTS in recall(history, budget=1000).context


def test_room_that_recall_leaves_goes_back_to_the_window(recall):
    history = [user("Print.", "p"), assistant(LONG[:4000], "a"), user("Thanks!", "t")]
    assert recall(history, budget=1000, since="2999-01-01").recent == ["p", "a", "t"]


def test_a_recent_message_that_does_not_fit_can_be_recalled(memory, recall):
    pasted = user(LONG + "The certificate for db.example.org has expired.", "log")
    memory.add("ana", "now", [pasted, user("Which certificate has expired?")], wait=True)
    found = recall(budget=500)
    assert "db.example.org" in found.context
    assert "log" not in found.recent


def test_without_top_k_neither_model_nor_index_is_asked(memory, recall, monkeypatch):
    recall(small_talk(31))
    monkeypatch.setattr("longrecall.retrieval.retriever.Retriever.retrieve", None)
    for strategy in set(get_args(Strategy)) - {"recall"}:
        assert recall(strategy=strategy).recalled == []
    assert recall(query=" ").recalled == recall(recall_budget=0).recalled == []


def test_a_fold_that_would_keep_everything_is_refused(recall):
    with pytest.raises(InvalidInput, match="fold_at must be above the 15"):
        recall(strategy="hybrid", fold_at=12)


def test_a_paste_that_fits_is_shown_whole_in_the_next_turn(memory, recall):
    paste = "Line after line of output follows here. " * 760
    memory.add("ana", "now", [user(paste), assistant("Got it."), user("Translate each line.")])
    assert paste in said_in(recall().messages)


def test_messages_of_one_role_are_joined_and_empty_replies_left_out(recall):
    history = [
        assistant("Hello."),
        user("One.", name="Ana"),
        assistant(""),
        user("Two.", name="Bo"),
    ]
    history += [assistant("Wait."), calling("a"), result("a"), assistant(None), user(" ")]
    assert [(m["role"], m["content"]) for m in recall(history).messages] == [
        ("user", "[start]"),
        ("assistant", "Hello."),
        ("user", "Ana: One.\n\nBo: Two."),
        ("assistant", "Wait."),
        ("tool", "Done."),
        ("assistant", "[no reply]"),
        ("user", "[empty]"),
    ]


def test_a_providers_own_fields_are_sent_back_and_counted(recall):
    part = {"type": "text", "text": "Look.", "cache_control": {"type": "ephemeral"}}
    call = calling("a") | {"reasoning_content": "", "odd": 1}
    signed = {"extra_content": {"google": {"thought_signature": "sign " * 100}}}
    call["tool_calls"][0] |= signed
    found = recall(
        [user([part]), call, result("a"), assistant("So.", reasoning_content="hm " * 99)]
    )
    assert found.messages[0]["content"] == [part]
    assert found.messages[1]["reasoning_content"] == ""
    assert found.messages[1]["tool_calls"] == call["tool_calls"]
    assert found.tokens > counted(found.messages) + 200
