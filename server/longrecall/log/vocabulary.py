"""Each user's own word and speaker counts, so that no other user can move their scores."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, bindparam, select, text

from longrecall.log.dialects import AnyText, among, fetch
from longrecall.log.schema import first_key, speakers, words
from longrecall.messages import Role
from longrecall.passages import Passage
from longrecall.words import WORD

_MOST_SPEAKERS = 200

_COUNT_WORDS = text("""
    INSERT INTO words (word, passages) VALUES (:word, :more)
    ON CONFLICT (word) DO UPDATE SET passages = words.passages + excluded.passages
""")
_COUNT_SPEAKERS = text("""
    INSERT INTO speakers (owner, role, name, passages) VALUES (:owner, :role, :name, :more)
    ON CONFLICT (owner, role, name) DO UPDATE SET passages = speakers.passages + excluded.passages
""").bindparams(bindparam("name", type_=AnyText))
_FREQUENCIES = select(words).where(among(words.c.word, "keys"))
_SPEAKERS = (
    select(speakers.c.role, speakers.c.name, speakers.c.passages)
    .where(speakers.c.owner == bindparam("owner"))
    .order_by(speakers.c.passages.desc())
    .limit(_MOST_SPEAKERS)
)


def count(db: Connection, owner: int, passages: Sequence[Passage], sign: int) -> None:
    """Counts passages in, with a sign of 1, or out, with -1."""
    said = np.frombuffer(b"".join(passage.words for passage in passages), WORD)["word"]
    hashes, counts = np.unique(said, return_counts=True)
    keys = (hashes.astype(np.int64) + first_key(owner)).tolist()
    if keys:
        more = (counts * sign).tolist()
        db.execute(_COUNT_WORDS, [{"word": k, "more": n} for k, n in zip(keys, more, strict=True)])
    for (role, name), n in Counter((p.role, p.name or "") for p in passages).items():
        db.execute(_COUNT_SPEAKERS, {"owner": owner, "role": role, "name": name, "more": n * sign})
    if sign < 0:
        unused = words.delete().where(among(words.c.word, "keys"), words.c.passages == 0)
        db.execute(unused, {"keys": keys})
        db.execute(speakers.delete().where(speakers.c.owner == owner, speakers.c.passages == 0))


def frequencies(db: Connection, owner: int, hashes: Sequence[int]) -> dict[int, int]:
    """In how many passages each word stands. Words that the user never had are left out."""
    first = first_key(owner)
    rows = fetch(db, _FREQUENCIES, {"keys": [first + word for word in hashes]})
    return {key - first: passages for key, passages in rows}


def speakers_of(db: Connection, owner: int) -> dict[tuple[Role, str], int]:
    """How many passages the most frequent speakers have, by role and name ("" for none)."""
    return {(role, name): n for role, name, n in fetch(db, _SPEAKERS, {"owner": owner})}
