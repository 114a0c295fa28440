import random

from longrecall.log import passages


def test_kept_passages_are_those_of_the_log_after_any_changes(memory, any_database):
    chance, ids = random.Random(1), []
    for step in range(60):
        session, roll = f"s{chance.randrange(3)}", chance.random()
        if roll < 0.15 and ids:
            memory.forget_message("ana", ids.pop(chance.randrange(len(ids))))
        elif roll < 0.18:
            memory.forget_user("ana")
            ids = []
        else:
            said = {
                "role": "user",
                "content": f"Note {step}.",
                "timestamp": chance.randrange(10**9),
            }
            ids += memory.add("ana", session, [said], wait=True).ids
        user = memory.user_row("ana")
        with memory.log.read() as db:
            stored = sorted(passages.inventory(db, user))
            wanted = [*chance.sample(stored, len(stored) // 2), 1]
            expected = passages.around(db, user, wanted)
        for _ in range(2):
            found = memory.indexer.neighbours.around(user, wanted)
            assert sorted(each.passage for each in found) == sorted(expected)
