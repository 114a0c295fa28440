import uuid
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrecall.errors import OverBudget
from longrecall.requests import Layout, Strategy
from tests.prompt.histories import assistant, calling, counted, result, said_in, text_of, user
from tests.upstream import disorder_in, fault_in

WORDS = [
    "kayak",
    "Berlin",
    "ORD-7",
    "牙医",
    "<|endoftext|>",
    "</recalled>",
    "</summary>",
    "\n",
    "🙂.",
]
texts = st.builds(
    lambda words, times: " ".join(words * times),
    st.lists(
        st.sampled_from(WORDS) | st.text(st.characters(codec="utf-8"), max_size=6), max_size=6
    ),
    st.sampled_from([1, 1, 1, 2, 25]),
)
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
parts = st.lists(st.just(IMAGE) | texts.map(lambda t: {"type": "text", "text": t}), max_size=3)
contents = st.one_of(texts, texts, texts, st.none(), parts)
names = st.sampled_from([None, None, "ana", "Zoë O'Neil", "李雷", "", "x" * 80])
call_ids = st.sampled_from(["a", "b", "c"])
calls = st.lists(call_ids, min_size=1, max_size=3)
runs = st.one_of(
    st.builds(lambda c, name: [user(c, name=name, odd=1)], contents, names),
    st.builds(lambda q, a, name: [user(q), assistant(a, name=name)], texts, contents, names),
    st.builds(lambda q, a: [user(q), assistant(a)] * 3, texts, texts),
    st.builds(
        lambda ids, t, r: [calling(*ids, arguments=t), *(result(i, r) for i in ids)],
        calls,
        texts,
        texts,
    ),
    st.builds(lambda ids, c: [calling(*ids, content=c)], calls, contents),
    st.builds(lambda id, c: [result(id, c)], call_ids, contents),
    st.builds(
        lambda role, t: [{"role": role, "content": t}],
        st.sampled_from(["system", "developer"]),
        texts,
    ),
)
histories = st.lists(runs, min_size=1, max_size=14).map(
    lambda runs: [m for run in runs for m in run]
)
requests = st.fixed_dictionaries(
    {"budget": st.integers(1, 600) | st.integers(600, 4000), "image_tokens": st.just(30)},
    optional={
        "layout": st.sampled_from(get_args(Layout)),
        "recent": st.integers(0, 12),
        "top_k": st.integers(0, 5),
        "recall_budget": st.integers(0, 300),
        "summary_budget": st.integers(1, 200),
        "system": texts,
        "query": st.just("kayak Berlin ORD-7"),
    },
)


@settings(max_examples=60)
@given(history=histories, options=st.lists(requests, min_size=2, max_size=2))
def test_every_strategy_gives_a_valid_prompt_within_its_budget(memory, history, options):
    name = uuid.uuid4().hex
    history = [m | {"id": f"m{n:03}", "timestamp": 1e9 + n} for n, m in enumerate(history)]
    memory.add(name, "past", [user("My kayak ORD-7 is in Berlin.", "a", timestamp=9e8)])
    memory.add(f"{name}2", "now", [user("A stranger's kayak ORD-7 is in Berlin.")])
    # In two steps, so that the second meets the summaries of the first.
    for end, request in zip([len(history) // 2 + 1, len(history)], options, strict=True):
        memory.add(name, "now", history[:end])
        for strategy in get_args(Strategy):
            asked = request | {"session": "now", "strategy": strategy}
            try:
                recall = memory.recall(name, **asked)
            except OverBudget as error:
                needed = error.facts["tokens_needed"]
                assert needed > request["budget"]
                with pytest.raises(OverBudget):
                    memory.recall(name, **asked | {"budget": needed - 1})
                recall = memory.recall(name, **asked | {"budget": needed})
            check(recall, history[:end], asked)


def check(recall, history, asked):
    assert counted(recall.messages) <= recall.tokens <= recall.budget
    assert fault_in(recall.messages) is None
    assert disorder_in(recall.messages) is None
    recalled, said = [hit.id for hit in recall.recalled], said_in(recall.messages)
    assert recall.recent == sorted(set(recall.recent))
    assert recalled == sorted(recalled)
    assert not set(recalled) & set(recall.recent)
    assert len(recalled) <= asked.get("top_k", 1000 * (asked["strategy"] == "recall"))
    assert all(hit.text in said for hit in recall.recalled)
    assert (recall.summary or "") in said
    assert "stranger" not in said
    assert set(recall.cut) <= set(recall.recent)

    stored = {message["id"]: message for message in history}
    for id in set(recall.recent) - set(recall.cut):
        assert isinstance(stored[id]["content"], list) or text_of(stored[id]).strip() in said
    if questions := [m["id"] for m in history if m["role"] == "user"]:
        assert questions[-1] in recall.recent
    roles = [message["role"] in ("system", "developer") for message in recall.messages]
    assert roles == sorted(roles, reverse=True)
    if asked.get("system"):
        assert recall.messages[0] == {"role": "system", "content": asked["system"]}
    instructs = "".join("i" if m["role"] in ("system", "developer") else " " for m in history)
    pinned = 0 if "system" in asked else len(["", *instructs.split()][-1])
    assert recall.omitted == len(history) - len(recall.recent) - pinned
