import itertools
import random

import pytest

from longrecall import Message
from longrecall.integrations.blocks import Blocks
from longrecall.integrations.calls import UserMemory, run_blocking
from longrecall.integrations.history import Entry, History
from tests.integrations.model import call
from tests.upstream import fault_in


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_turns_and_deletions_sends_and_stores_nothing_deleted(seed, memory, user):
    chance, numbers, blocks = random.Random(seed), itertools.count(), Blocks({})
    own, entries, deleted = UserMemory(memory, user, blocking=True), [], set()

    def append(role, metadata=None, **fields):
        text = f"Note #{next(numbers)}."
        entries.append(Entry(Message(role=role, content=text, **fields), text, metadata))

    for _ in range(15):
        append("user")
        for calls in [call("a"), call("b")], None:
            if calls and chance.random() < 0.5:
                continue
            history = History(own, "s", entries)
            changes = run_blocking(history.before_model(blocks))
            sent = [
                message.model_copy(update={"content": changes.corrected.get(at, message.content)})
                for at, (message, *_) in enumerate(entries)
                if at not in changes.deleted
            ]
            roles = ["assistant", *(message.role for message in sent)]
            assert ("assistant", "assistant") not in itertools.pairwise(roles)
            assert fault_in([message.model_dump(exclude_unset=True) for message in sent]) is None
            assert not deleted & {message.text for message in sent}
            assert not any(text in changes.block for text in deleted)
            append("assistant", run_blocking(history.after_model()), tool_calls=calls)
            for each in calls or ():
                append("tool", tool_call_id=each["id"])
        if chance.random() < 0.3:
            # The run was cut short before its last hook, and the next one stores the rest.
            continue
        run_blocking(History(own, "s", entries).after_run())
        stored = list(memory.export(user))
        kept = [entry.message.text for entry in entries if entry.message.text not in deleted]
        assert [message.text for message in stored] == kept
        if chance.random() < 0.15:
            memory.forget_user(user)
            deleted.update(kept)
        elif chance.random() < 0.6:
            memory.forget_message(user, (message := chance.choice(stored)).id)
            deleted.add(message.text)


def test_a_session_is_read_no_further_back_than_the_history_goes(memory, user):
    own = UserMemory(memory, user, blocking=True)
    memory.add(user, "s", [Message(id=f"m{n}.", role="system", content="") for n in range(150)])
    lengths = [len(run_blocking(own.messages("s", id))) for id in ("m140.", "m3.", "gone", None)]
    assert lengths == [100, 150, 150, 150]
