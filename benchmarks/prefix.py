"""How much of each proxied prompt repeats the start of the one before, which can be cached."""

import itertools
import json
import os
import tempfile
from pathlib import Path

from benchmarks.history import History
from benchmarks.wire import Wire
from longrecall.text.tokens import count_tokens
from tests.serving import server_process
from tests.upstream import upstream

_SENTENCES_A_REPLY = 20


def measure(turns=50):
    """Returns the share of tokens that repeat, for a new user and for one with other sessions."""
    history, figures = History(None), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        upstream() as llm,
        server_process(Path(folder, "data"), "--llm-url", llm.url) as server,
    ):
        wire = Wire(server)
        for user, has_past, options in [
            ("new_user", False, {}),
            ("with_past", True, {}),
            ("with_past_recall_budget_500", True, {"recall_budget": 500}),
        ]:
            if has_past:
                wire.add_all(user, history.messages)
            wire.settle()
            llm.requests.clear()
            _talk(server, llm, user, history, turns, options)
            figures[user] = _repeated(
                [json.dumps(each["messages"], ensure_ascii=False) for each in llm.requests]
            )
    return figures


def _talk(server, llm, user, history, turns, options):
    messages, queries = [], history.queries()
    for turn in range(turns):
        reply = " ".join([f"Answer {turn}.", *(next(queries) for _ in range(_SENTENCES_A_REPLY))])
        llm.answer = lambda body, reply=reply: reply
        messages.append({"role": "user", "content": next(queries)})
        body = {"model": "chat", "messages": messages, "longrecall": options}
        url = f"/v1/users/{user}/sessions/now/chat/completions"
        server.http.post(url, json=body).raise_for_status()
        messages.append({"role": "assistant", "content": reply})


def _repeated(prompts):
    shared = map(os.path.commonprefix, itertools.pairwise(prompts))
    tokens = sum(map(count_tokens, prompts))
    return {
        "repeated": round(sum(map(count_tokens, shared)) / tokens, 3),
        "mean_tokens": tokens // len(prompts),
    }
