"""Each user's own word and speaker counts, so that no other user can move their scores."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np
from sqlalchemy import Connection, bindparam, select, text

from longrecall.log import slots
from longrecall.log.dialects import among, change, fetch
from longrecall.log.schema import USER_SHIFT, first_key, speakers, words
from longrecall.log.users import UserRow
from longrecall.messages import Role
from longrecall.text.passages import Passage
from longrecall.text.terms import TERM

_MAX_SPEAKERS = 200

_COUNT_WORDS = text("""
    INSERT INTO words (word_hash, passages) VALUES (:word, :more)
    ON CONFLICT (word_hash) DO UPDATE SET passages = words.passages + excluded.passages
""")
_LISTED = among(words.c.word_hash, "keys")
_FREQUENCIES = select(words).where(_LISTED)

_OF_USER = speakers.c.user_number == bindparam("number")
_COUNT_SPEAKER = (
    speakers.update()
    .where(_OF_USER, speakers.c.speaker_hash == bindparam("speaker"))
    .values(passages=speakers.c.passages + bindparam("more"))
)
_SILENT = speakers.delete().where(_OF_USER, speakers.c.passages == 0).returning(speakers.c.slot)
_SPEAKERS = (
    select(slots.data_of(speakers.c.slot), speakers.c.passages)
    .where(_OF_USER)
    .order_by(speakers.c.passages.desc())
    .limit(_MAX_SPEAKERS)
)


def count(db: Connection, user: UserRow, passages: Sequence[Passage], sign: int) -> None:
    """Counts passages in, with a sign of 1, or out, with -1."""
    said = np.frombuffer(b"".join(passage.words for passage in passages), TERM)["word"]
    hashes, counts = np.unique(said, return_counts=True)
    if keys := _keys(user, hashes.tolist()):
        more = sorted(zip(keys, (counts * sign).tolist(), strict=True))
        change(db, _COUNT_WORDS, [{"word": key, "more": n} for key, n in more])
    for (role, name), n in Counter((p.role, p.name or "") for p in passages).items():
        speaker = user.hash(f"{role}/{name}")
        values = {"number": user.number, "speaker": speaker, "more": n * sign}
        if not change(db, _COUNT_SPEAKER, [values]):
            (slot,) = slots.add(db, [slots.pack(role, name)])
            db.execute(speakers.insert().values((user.number, speaker, slot, n)))
    if sign < 0:
        db.execute(words.delete().where(_LISTED, words.c.passages == 0), {"keys": keys})
        slots.erase(db, db.scalars(_SILENT, {"number": user.number}))


def frequencies(db: Connection, user: UserRow, hashes: Sequence[int]) -> dict[int, int]:
    """Counts the passages that hold each word. Words that the user never had are left out."""
    word_of = dict(zip(_keys(user, hashes), hashes, strict=True))
    return {word_of[key]: n for key, n in fetch(db, _FREQUENCIES, {"keys": list(word_of)})}


def speakers_of(db: Connection, user: UserRow) -> dict[tuple[Role, str], int]:
    """Counts the passages of the most frequent speakers, by role and name ("" for none)."""
    rows = ((slots.unpack(data), n) for data, n in fetch(db, _SPEAKERS, {"number": user.number}))
    return {(cast(Role, role.decode()), name.decode()): n for (role, name), n in rows}


def _keys(user: UserRow, hashes: Sequence[int]) -> list[int]:
    first = first_key(user.number)
    return [first + user.hash(word) % 2**USER_SHIFT for word in hashes]
