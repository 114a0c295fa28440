"""The reasons to think that a passage bears on a query. A score is their weighted sum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from longrecall.ranking.pool import Column, Pool
from longrecall.ranking.traits import Form

_Measure = Callable[[Pool], Column | float]

SOME_MEANING = 0.3
"""The least that is more than chance."""

_DAY = 86_400_000_000
_WORTH_OF_FORM = {Form.DATE: 1.0, Form.MONEY: 1.0, Form.NUMBER: 0.5, Form.NAME: 0.5}


class Signal(NamedTuple):
    measure: _Measure
    in_a_remark: float
    """A remark shares most of its words with the past by chance, so there meaning must lead."""
    weight: float | None
    """None if it is fitted. It is set where the histories for fitting lack the cases."""


SIGNALS: dict[str, Signal] = {}


def measure(pool: Pool) -> Column:
    """A row for each of SIGNALS, before it is weighted."""
    values = np.empty((len(SIGNALS), pool.size))
    for row, signal in enumerate(SIGNALS.values()):
        values[row] = signal.measure(pool)
    if pool.query.kind == "remark":
        values *= np.array([signal.in_a_remark for signal in SIGNALS.values()])[:, None]
    return values


def _signal(in_a_remark: float = 1, weight: float | None = None) -> Callable[[_Measure], _Measure]:
    def register(function: _Measure) -> _Measure:
        SIGNALS[function.__name__] = Signal(function, in_a_remark, weight)
        return function

    return register


@_signal(in_a_remark=8, weight=0.7)
def meaning(pool: Pool) -> Column:
    """A fit would give it less, since labelled questions repeat their evidence's words."""
    return pool.meaning


@_signal()
def closest(pool: Pool) -> Column:
    """Being among the closest in meaning counts, however close that is."""
    closer = pool.size - np.sort(pool.meaning).searchsorted(pool.meaning, side="right")
    return np.log(pool.size / (1 + closer))


@_signal()
def meaning_before(pool: Pool) -> Column:
    before = pool.before(pool.as_context(pool.lead))
    return np.maximum(before, pool.before(before))


@_signal(in_a_remark=0)
def meaning_nearby(pool: Pool) -> Column:
    return pool.nearby(pool.as_context(pool.lead))


@_signal(in_a_remark=0)
def answers(pool: Pool) -> Column:
    """It replies to a question that is like the query."""
    return pool.in_last_message(pool.lead * pool.has(Form.ASKS))


@_signal(in_a_remark=0)
def meaning_of_session(pool: Pool) -> Column:
    return pool.sessions.best(pool.as_context(pool.lead))


@_signal(in_a_remark=0.3)
def words(pool: Pool) -> Column:
    return pool.holds.sum(axis=0) / max(len(pool.holds), 1)


@_signal(in_a_remark=0.3)
def fresh_words(pool: Pool) -> Column:
    """Whoever brings a subject up has the news; the replies only repeat its words."""
    before = pool.before(pool.holds)
    return pool.shares @ (pool.holds & ~(before | pool.before(before)))


@_signal()
def phrase(pool: Pool) -> Column:
    in_a_row = (pool.places[1:] - pool.places[:-1] == 1) & pool.holds[:-1]
    return np.log1p(in_a_row.sum(axis=0))


@_signal(in_a_remark=0.3)
def words_nearby(pool: Pool) -> Column:
    return pool.shares @ (pool.holds | pool.nearby(pool.as_context(pool.holds)))


@_signal(in_a_remark=0)
def words_of_session(pool: Pool) -> Column:
    return pool.rarity @ pool.sessions.best(pool.as_context(pool.holds))


@_signal(in_a_remark=0)
def bystander(pool: Pool) -> Column:
    """It has nothing of the query itself, and replies to nothing that has."""
    return (
        ~pool.holds.any(axis=0) & (pool.meaning < SOME_MEANING) & ~pool.before(pool.has(Form.ASKS))
    )


@_signal(weight=4)
def asked_before(pool: Pool) -> Column:
    """It is the reply that the same question had then."""
    return pool.before(pool.echoes) & ~pool.echoes


@_signal(weight=8)
def identifier(pool: Pool) -> Column | float:
    """It has the very order number, address, version or file name."""
    rows = [row for row, word in enumerate(pool.query.words) if word in pool.query.identifiers]
    return pool.rarity[rows] @ pool.holds[rows] / len(rows) if rows else 0.0


@_signal(weight=10)
def key_words(pool: Pool) -> Column | float:
    """Who types bare words wants the passage that has them."""
    if pool.query.kind != "key words":
        return 0.0
    return pool.coverage**2 * (pool.rarity * pool.known).max(initial=0)


@_signal()
def named_speaker(pool: Pool) -> Column | float:
    if not (named := pool.query.speakers):
        return 0.0
    return np.array([name == named[0] for name in pool.fields["name"]]) / len(named)


@_signal(weight=1)
def users_words(pool: Pool) -> Column | float:
    return pool.by_user if pool.query.about == "user" and not pool.query.speakers else 0.0


@_signal(weight=2.5)
def assistants_words(pool: Pool) -> Column | float:
    return ~pool.by_user if pool.query.about == "assistant" else 0.0


@_signal()
def later_passage(pool: Pool) -> Column:
    """A long message tends to state its point first."""
    first = pool.messages.opens & (pool.follows | pool.opens_session)
    return pool.excerpt & ~first


@_signal()
def lasting(pool: Pool) -> Column:
    return pool.has(Form.LASTING)


@_signal()
def only_asks(pool: Pool) -> Column:
    return pool.only_asks


@_signal(in_a_remark=0)
def same_subject(pool: Pool) -> Column:
    """It is much like the passage before it, so it adds little."""
    cosines = np.zeros(pool.size, np.float32)
    cosines[1:] = np.einsum("ij,ij->i", pool.vectors[1:], pool.vectors[:-1])
    return np.maximum(pool.scale.likeness(cosines), 0) * pool.follows


@_signal(in_a_remark=0)
def kind_of_answer(pool: Pool) -> Column | float:
    """It has a date for "when?", a sum for "how much?", or a name for "who?" and "where?"."""
    return sum(pool.has(form) * _WORTH_OF_FORM[form] for form in pool.query.wants)


@_signal()
def said_in_period(pool: Pool) -> Column | float:
    """News comes late, so the days after the period count too, less and less."""
    period = pool.query.period
    if not (period and period.past):
        return 0.0
    days_late = (pool.timestamps - period.until) / _DAY
    return pool.in_period + (days_late > 0) * 0.4 * np.exp(-np.abs(days_late) / 7)


@_signal()
def speaks_of_period(pool: Pool) -> Column:
    """Its own "yesterday" or "on 3 May" falls in the period."""
    return pool.speaks_of_period


@_signal(weight=3)
def sure_of_period(pool: Pool) -> Column | float:
    """The period counts for more if it is all that is asked for, or only just past."""
    query = pool.query
    if not query.period or (query.has_subject and (query.tells or not query.period.fresh)):
        return 0.0
    return pool.timely * (1 if query.has_subject else 3)


@_signal(weight=20)
def left_off(pool: Pool) -> Column:
    """It ends the previous session, and the query asks where that stopped."""
    return pool.ends
