"""Any run of adds, edits, deletes, expiries, recalls and restarts agrees with a dictionary."""

import itertools

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from longrecall.errors import NotFound
from longrecall.memory import Memory
from tests.made_up import ids, said

users = st.sampled_from(["ana", "Ana"])
sessions = st.sampled_from(["a", "b"])


@pytest.mark.usefixtures("any_database")
def test_the_memory_agrees_with_a_simple_model(settings, clock):
    numbers = itertools.count()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.memory = Memory.open(settings)
            self.stored = {}  # id: (user, session, timestamp)
            self.superseded = set()
            self.expiring = set()

        def teardown(self):
            for user in "ana", "Ana":
                self.memory.forget_user(user)
            self.memory.close()

        def of(self, user, session=None):
            own = [
                id for id, (u, s, _) in self.stored.items() if u == user and session in (None, s)
            ]
            return sorted(own, key=lambda id: self.stored[id][2])

        def drop(self, doomed):
            for id in doomed:
                del self.stored[id]
            return len(doomed)

        @rule(
            user=users,
            session=sessions,
            stamps=st.lists(st.integers(0, 5), min_size=1, max_size=3),
            edit=st.booleans(),
            wait=st.booleans(),
        )
        def add(self, user, session, stamps, edit, wait):
            tail = self.of(user, session)[-2:] if edit else []
            batch = [said("parcel", f"m{next(numbers)}", timestamp=stamp) for stamp in stamps]
            for duplicates in 0, len(batch):
                replaces = tail[0] if tail else None
                added = self.memory.add(user, session, batch, replaces=replaces, wait=wait)
                assert added.duplicates == duplicates
            self.superseded.update(tail)
            self.stored |= {each["id"]: (user, session, each["timestamp"]) for each in batch}

        @rule(user=users, which=st.integers(0, 20))
        def forget_message(self, user, which):
            id = [*self.stored, "none"][which % (len(self.stored) + 1)]
            assert self.memory.forget_message(user, id) == self.drop({id} & set(self.of(user)))

        @rule(user=users, session=sessions)
        def forget_session(self, user, session):
            assert self.memory.forget_session(user, session) == self.drop(self.of(user, session))
            self.expiring.discard((user, session))

        @rule(user=users)
        def forget_user(self, user):
            assert self.memory.forget_user(user) == self.drop(self.of(user))
            self.expiring -= {(user, "a"), (user, "b")}

        @rule(user=users, session=sessions)
        def set_ttl(self, user, session):
            if self.of(user, session) or (user, session) in self.expiring:
                self.memory.set_ttl(user, session, "1h")
                self.expiring.add((user, session))
            else:
                with pytest.raises(NotFound):
                    self.memory.set_ttl(user, session, "1h")

        @rule()
        def let_hours_pass(self):
            clock(2)
            while self.expiring:
                self.drop(self.of(*self.expiring.pop()))

        @rule()
        def restart(self):
            self.memory.close()
            self.memory = Memory.open(settings)

        @rule(user=users, session=sessions)
        def recall(self, user, session):
            current = [id for id in self.of(user, session) if id not in self.superseded]
            found = self.memory.recall(user, "parcel", session=session, recent=2)
            assert found.recent == current[-2:]
            assert found.omitted == len(current[:-2])
            assert set(ids(found.recalled)) <= set(self.of(user)) - self.superseded - {
                *found.recent
            }

        @invariant()
        def agrees(self):
            for user in "ana", "Ana":
                for session in "ab":
                    assert ids(self.memory.messages(user, session).messages) == self.of(
                        user, session
                    )
                found = ids(self.memory.search(user, "parcel", top_k=200))
                assert sorted(found) == sorted(set(self.of(user)) - self.superseded)
            assert self.memory.status().messages == len(self.stored)

    run_state_machine_as_test(
        Machine, settings=hypothesis.settings(max_examples=8, stateful_step_count=25)
    )
