"""The reasons to think that a passage bears on a query. A score is their weighted sum."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.traits import Form

Family = Literal["meaning", "words", "setting"]
_Measure = Callable[[Pool], Column | float]

DAY = 86_400_000_000


class Signal(NamedTuple):
    measure: _Measure
    family: Family
    weight: float | None
    """Set only where the histories for fitting have too few cases to learn it from."""


SIGNALS: dict[str, Signal] = {}


def _signal(family: Family, weight: float | None = None) -> Callable[[_Measure], _Measure]:
    def register(measure: _Measure) -> _Measure:
        SIGNALS[measure.__name__] = Signal(measure, family, weight)
        return measure

    return register


@_signal("meaning")
def meaning(pool: Pool) -> Column:
    return pool.meaning


@_signal("meaning")
def meaning_rank(pool: Pool) -> Column:
    """Being the closest counts, however close that is."""
    closer = pool.size - np.sort(pool.meaning).searchsorted(pool.meaning, side="right")
    return np.log(pool.size / (1 + closer))


@_signal("meaning")
def meaning_before(pool: Pool) -> Column:
    m = pool.before(pool.lead)
    return np.maximum(m, pool.before(m))


@_signal("meaning")
def meaning_after(pool: Pool) -> Column:
    m = pool.after(pool.lead)
    return np.maximum(m, pool.after(m))


@_signal("meaning")
def meaning_nearby(pool: Pool) -> Column:
    return pool.nearby(pool.lead)


@_signal("meaning")
def meaning_of_session(pool: Pool) -> Column:
    return pool.sessions.best(pool.lead)


@_signal("meaning")
def meaning_asked(pool: Pool) -> Column:
    return pool.in_last_message(pool.lead * pool.has(Form.ASKS))


@_signal("meaning")
def meaning_last(pool: Pool) -> Column:
    return pool.in_last_message(pool.lead)


@_signal("words")
def words(pool: Pool) -> Column:
    """BM25."""
    return pool.shares @ pool.strengths


@_signal("words")
def wordsabs(pool: Pool) -> Column:
    return pool.rarity @ pool.strengths


@_signal("words")
def wordcount(pool: Pool) -> Column:
    return pool.holds.sum(axis=0) / max(len(pool.holds), 1)


@_signal("words")
def complete(pool: Pool) -> Column:
    return pool.coverage**2


@_signal("words")
def fresh_words(pool: Pool) -> Column:
    """Whoever brings a subject up has the news; the replies only repeat its words."""
    before = pool.before(pool.holds)
    return pool.shares @ (pool.holds & ~(before | pool.before(before)))


@_signal("words")
def phrase(pool: Pool) -> Column:
    in_a_row = (pool.places[1:] - pool.places[:-1] == 1) & pool.holds[:-1]
    return np.log1p(in_a_row.sum(axis=0))


@_signal("words")
def words_nearby(pool: Pool) -> Column:
    return pool.shares @ pool.nearby(pool.holds)


@_signal("words")
def words_of_session(pool: Pool) -> Column:
    return pool.rarity @ pool.sessions.best(pool.holds)


@_signal("words")
def words_of_session_rel(pool: Pool) -> Column:
    return pool.shares @ pool.sessions.best(pool.holds)


@_signal("words")
def words_asked(pool: Pool) -> Column:
    """It answers a question that has the query's words."""
    return pool.in_last_message(pool.coverage * pool.has(Form.ASKS))


@_signal("words")
def words_carried_on(pool: Pool) -> Column:
    """Its speaker's turn before has the query's words."""
    return pool.before(pool.before(pool.coverage))


@_signal("setting", weight=6.0)
def identifier(pool: Pool) -> Column | float:
    rows = [row for row, word in enumerate(pool.query.words) if word in pool.query.identifiers]
    return pool.rarity[rows] @ pool.holds[rows] / len(rows) if rows else 0.0


@_signal("setting")
def named_speaker(pool: Pool) -> Column | float:
    if not (named := pool.query.speakers):
        return 0.0
    first = np.array([name == named[0] for name in pool.columns.name])
    return first / len(named)


@_signal("setting")
def users_words(pool: Pool) -> Column | float:
    return pool.by_user if pool.query.about == "user" and not pool.query.speakers else 0.0


@_signal("setting")
def assistants_words(pool: Pool) -> Column | float:
    return ~pool.by_user if pool.query.about == "assistant" else 0.0


@_signal("setting")
def first_person(pool: Pool) -> Column | float:
    return pool.has(Form.FIRST_PERSON) if pool.query.about == "user" else 0.0


@_signal("setting")
def lasting(pool: Pool) -> Column:
    return pool.has(Form.LASTING)


@_signal("setting")
def only_asks(pool: Pool) -> Column:
    return pool.has(Form.ENDS_ASKING)


@_signal("setting")
def only_asks2(pool: Pool) -> Column:
    return pool.has(Form.ENDS_ASKING) & ~pool.has(Form.FIRST_PERSON)


@_signal("setting")
def formatted(pool: Pool) -> Column | float:
    return pool.has(Form.FORMATTED) if pool.query.about == "user" else 0.0


@_signal("setting")
def excerpt(pool: Pool) -> Column | float:
    return pool.excerpt & ~pool.by_user if pool.query.about == "user" else 0.0


@_signal("setting")
def later_passage(pool: Pool) -> Column:
    return pool.excerpt & ~(pool.messages.opens & pool.follows)


@_signal("setting")
def length(pool: Pool) -> Column:
    return np.log1p(np.minimum(pool.lengths, 20))


@_signal("setting")
def new_subject(pool: Pool) -> Column:
    cosines = np.zeros(pool.size, np.float32)
    cosines[1:] = np.einsum("ij,ij->i", pool.vectors[1:], pool.vectors[:-1])
    return -np.maximum(pool.scale.likeness(cosines), 0) * pool.follows


@_signal("setting")
def kind_of_answer(pool: Pool) -> Column | float:
    """It has a date for "when?", a sum for "how much?", or a name for "who?" and "where?"."""
    wants = pool.query.wants
    return (
        sum(pool.has(form) * (0.5 if form in (Form.NAME, Form.NUMBER) else 1) for form in wants)
        if wants
        else 0.0
    )


@_signal("setting")
def said_in_period(pool: Pool) -> Column | float:
    """News comes late, so the days after the period count too, less and less."""
    if not (period := pool.query.period):
        return 0.0
    late = (pool.timestamps - period[1]) / DAY
    return pool.in_period + (late > 0) * 0.4 * np.exp(-np.abs(late) / 7)


@_signal("setting")
def speaks_of_period(pool: Pool) -> Column | float:
    if not (days := pool.query.days) or pool.query.said_then:
        return 0.0
    first, last = days[0].toordinal(), days[1].toordinal()
    since, until = pool.traits["first_day"], pool.traits["last_day"]
    return (since <= last + 1) & (until >= first - 1) & (until - since < last - first + 40)


@_signal("setting", weight=5.0)
def said_then(pool: Pool) -> Column | float:
    return pool.in_period if pool.query.said_then else 0.0


@_signal("setting", weight=12.0)
def left_off(pool: Pool) -> Column | float:
    if not pool.ending:
        return 0.0
    back = {id: 1 - 0.05 * steps for steps, id in enumerate(pool.ending)}
    return np.array([back.get(id, 0.0) for id in pool.columns.id])
