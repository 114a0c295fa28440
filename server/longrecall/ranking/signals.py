"""The reasons to think that a passage bears on a query. A score is their weighted sum.

To add one, write a function with the `@_signal` decorator, and give it a weight in weights.json:
under `signals` if `benchmarks/fit.py` is to fit it, or else under `set_signals`. Its name is shown
by `explain`. In the docstrings, "it" is the passage.
"""

from collections.abc import Callable

import numpy as np

from longrecall.ranking.candidates import Candidates, Column
from longrecall.ranking.query import Query
from longrecall.ranking.weights import WEIGHTS
from longrecall.text.flags import Flag

_Measure = Callable[[Candidates], Column | float]

SIGNALS: dict[str, _Measure] = {}

_DAY = 86_400_000_000
_MATCHING = WEIGHTS.matching


def measure(candidates: Candidates) -> Column:
    """Returns a row of values for each of SIGNALS, before they are weighted."""
    values = np.empty((len(SIGNALS), candidates.size))
    for row, signal in enumerate(SIGNALS.values()):
        values[row] = signal(candidates)
    if candidates.query.kind == "statement":
        # A statement shares most of its words with the past by chance, so meaning must lead.
        values *= np.array([WEIGHTS.in_a_statement.get(name, 1) for name in SIGNALS])[:, None]
    return values


def _about_user(query: Query) -> float:
    """A question without "I" or "my" may as well be answered in the assistant's words."""
    if not query.about_user:
        return 0.0
    is_plain = query.personal or query.kind == "statement"
    return 1.0 if is_plain else max(query.task, _MATCHING["user_if_impersonal"])


def _signal(function: _Measure) -> _Measure:
    SIGNALS[function.__name__] = function
    return function


@_signal
def meaning(candidates: Candidates) -> Column:
    """It is close to the query in meaning."""
    return candidates.meaning


@_signal
def closest(candidates: Candidates) -> Column:
    """It is among the closest in meaning, however close that is."""
    closer = candidates.size - np.sort(candidates.meaning).searchsorted(
        candidates.meaning, side="right"
    )
    return np.log(candidates.size / (1 + closer))


@_signal
def meaning_before(candidates: Candidates) -> Column:
    """It replies to a passage that is close in meaning, or goes on from one."""
    before = candidates.before(candidates.as_context(candidates.lead)) * ~candidates.monologue
    # What follows the reply may be on a new subject, and must not then outrank the match.
    after_reply = candidates.before(before) * ~candidates.monologue * _MATCHING["after_reply"]
    return np.maximum(before, after_reply)


@_signal
def meaning_nearby(candidates: Candidates) -> Column:
    return candidates.nearby(candidates.as_context(candidates.lead))


@_signal
def answers(candidates: Candidates) -> Column:
    """It replies to a question that is like the query."""
    return candidates.in_last_message(candidates.lead * candidates.has(Flag.ASKS))


@_signal
def meaning_of_session(candidates: Candidates) -> Column:
    return candidates.sessions.best(candidates.as_context(candidates.lead))


@_signal
def words(candidates: Candidates) -> Column:
    return candidates.holds.sum(axis=0) / max(len(candidates.holds), 1)


@_signal
def fresh_words(candidates: Candidates) -> Column:
    """It is the first to bring up the query's words. Replies tend only to repeat them."""
    before = candidates.before(candidates.holds)
    return candidates.shares @ (candidates.holds & ~(before | candidates.before(before)))


@_signal
def phrase(candidates: Candidates) -> Column:
    in_a_row = (candidates.offsets[1:] - candidates.offsets[:-1] == 1) & candidates.holds[:-1]
    return np.log1p(in_a_row.sum(axis=0))


@_signal
def words_nearby(candidates: Candidates) -> Column:
    return candidates.shares @ (
        candidates.holds | candidates.nearby(candidates.as_context(candidates.holds))
    )


@_signal
def words_of_session(candidates: Candidates) -> Column:
    return candidates.idf @ candidates.sessions.best(candidates.as_context(candidates.holds))


@_signal
def bystander(candidates: Candidates) -> Column:
    """It matches the query in neither words nor meaning, and it answers no question."""
    return (
        ~candidates.holds.any(axis=0)
        & (candidates.meaning < _MATCHING["some_meaning"])
        & ~candidates.before(candidates.has(Flag.ASKS))
    )


@_signal
def asked_before(candidates: Candidates) -> Column:
    """It is the reply that this very question got before."""
    return candidates.before(candidates.echoes) & ~candidates.echoes


@_signal
def identifier(candidates: Candidates) -> Column | float:
    """It has the very order number, address, version or file name."""
    rows = [
        row
        for row, word in enumerate(candidates.query.words)
        if word in candidates.query.identifiers
    ]
    return candidates.idf[rows] @ candidates.holds[rows] / len(rows) if rows else 0.0


@_signal
def key_words(candidates: Candidates) -> Column | float:
    """The query is bare key words, and it has them."""
    if candidates.query.kind != "key words":
        return 0.0
    return candidates.coverage**2 * (candidates.idf * candidates.known).max(initial=0)


@_signal
def named_speaker(candidates: Candidates) -> Column | float:
    if not (named := candidates.query.speakers):
        return 0.0
    return np.array([passage.name == named[0] for passage in candidates.passages]) / len(named)


@_signal
def users_words(candidates: Candidates) -> Column:
    return candidates.by_user * _about_user(candidates.query)


@_signal
def assistants_words(candidates: Candidates) -> Column | float:
    return ~candidates.by_user if candidates.query.about == "assistant" else 0.0


@_signal
def later_passage(candidates: Candidates) -> Column:
    """It is not known to start its message. A long message tends to state its point first."""
    first = candidates.messages.opens & (candidates.follows | candidates.opens_session)
    return candidates.excerpt & ~first


@_signal
def lasting(candidates: Candidates) -> Column:
    return candidates.has(Flag.LASTING)


@_signal
def states_fact(candidates: Candidates) -> Column:
    """It states a fact about the user that bears on the query."""
    return _about_user(candidates.query) / (1 + candidates.fact_place / _MATCHING["facts_to_halve"])


@_signal
def replies_to_fact(candidates: Candidates) -> Column:
    return candidates.before(states_fact(candidates))


@_signal
def subject_of_task(candidates: Candidates) -> Column:
    """The query asks for something to be done, and it states a fact on that subject."""
    return candidates.fact_subject * candidates.query.task


@_signal
def lasts_for_task(candidates: Candidates) -> Column:
    """The query asks for something to be done, and the fact that it states is a lasting one."""
    return candidates.fact_lasting * candidates.query.task


@_signal
def user_for_task(candidates: Candidates) -> Column:
    """The query asks for something to be done, which needs the user's words most."""
    return candidates.by_user * candidates.query.task


@_signal
def words_of_task(candidates: Candidates) -> Column:
    """A task's words are in or near it. They find the same task, and not what bears on it."""
    return candidates.nearby(candidates.coverage) * candidates.query.task


@_signal
def only_asks(candidates: Candidates) -> Column:
    return candidates.only_asks


@_signal
def same_subject(candidates: Candidates) -> Column | float:
    """It is much like the passage before it, so it adds little."""
    if not candidates.query.readable:
        # To the model, all texts in a script that it cannot read are alike.
        return 0.0
    cosines = np.zeros(candidates.size, np.float32)
    cosines[1:] = np.einsum("ij,ij->i", candidates.vectors[1:], candidates.vectors[:-1])
    return np.maximum(candidates.calibration.similarity(cosines), 0) * candidates.follows


@_signal
def kind_of_answer(candidates: Candidates) -> Column | float:
    """It has a date for "when?", a sum for "how much?", or a name for "who?" and "where?"."""
    common = dict.fromkeys((Flag.NUMBER, Flag.NAME), _MATCHING["weight_of_number_or_name"])
    return sum(candidates.has(flag) * common.get(flag, 1.0) for flag in candidates.query.wants)


@_signal
def said_in_period(candidates: Candidates) -> Column | float:
    """It was said in the period. News comes late, so the next days count too, less and less."""
    period = candidates.query.period
    if not (period and period.past):
        return 0.0
    days_late = (candidates.timestamps - period.until) / _DAY
    return candidates.in_period + (days_late > 0) * _MATCHING["late_news"] * np.exp(
        -np.abs(days_late) / _MATCHING["late_news_days"]
    )


@_signal
def speaks_of_period(candidates: Candidates) -> Column:
    """Its own "yesterday" or "on 3 May" falls in the period."""
    return candidates.speaks_of_period


@_signal
def sure_of_period(candidates: Candidates) -> Column | float:
    """It belongs to a period that is recent, or that is all that the query names."""
    query = candidates.query
    if not query.period or (query.has_subject and (query.tells or not query.period.recent)):
        return 0.0
    return candidates.timely * (1 if query.has_subject else _MATCHING["period_alone"])


@_signal
def left_off(candidates: Candidates) -> Column:
    """It ends the previous session, and the query asks where that stopped."""
    return candidates.ends
