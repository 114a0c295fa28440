"""Parses the text of a query."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from longrecall.messages import Message
from longrecall.ranking.query import Query
from longrecall.ranking.weights import WEIGHTS
from longrecall.retrieval.expansion import QueryExpansion, expand
from longrecall.retrieval.periods import parse_period
from longrecall.text.english import queries
from longrecall.text.english.dates import looks_back
from longrecall.text.sentences import WORD
from longrecall.text.terms import german_stems, language_of, normalize, words_of

_CHARACTERS, _WORDS = WEIGHTS.retrieval["query_characters"], WEIGHTS.retrieval["query_words"]

_NO_NAMES = {"user", "User", "assistant", "Assistant"}
_NAME = re.compile(r"(?<![\w@.-])(\w++)('s\b)?(?![@-]|\.\w)")


def parse_query(
    text: str,
    *,
    now: datetime,
    zone: ZoneInfo,
    recent: Sequence[Message],
    speakers: Collection[str],
) -> Query:
    """`recent` is the end of the conversation, oldest first; it may hold the query itself."""
    # Around a long paste, the request stands at the start or at the end.
    half = _CHARACTERS // 2
    asked = text if len(text) <= _CHARACTERS else f"{text[:half]} {text[-half:]}"
    asked = asked.strip().replace("’", "'")
    lowered = asked.lower()
    kind = queries.kind_of(lowered)
    period, subject = (None, asked) if kind == "statement" else parse_period(asked, now, zone)
    subject, named = _in_first_person(subject, speakers)
    resumes = not period and queries.resumes(lowered)

    stems, identifiers = words_of("" if resumes else subject)
    words = list(dict.fromkeys(identifiers + stems))
    if kind != "key words" or period:
        asking = queries.asking_words(lowered)
        words = [word for word in words if word not in asking]
    if len(words) > _WORDS:
        words = words[: _WORDS // 2] + words[-_WORDS // 2 :]
    if not (words or period):
        words = words_of(" ".join(named)).stems

    complete = kind == "small talk" or resumes or period or len(text) > _CHARACTERS
    expansion = QueryExpansion("", {}) if complete else expand(text, words, recent)
    return Query(
        text=f"{expansion.text} {subject}".strip(),
        term_weights=dict.fromkeys(words, 1.0) | expansion.term_weights,
        identifiers=identifiers,
        kind="question" if expansion.text or resumes else kind,
        about=queries.about(lowered),
        speakers=named,
        wants=queries.wants(lowered),
        period=period,
        tells=kind == "statement" or queries.tells(lowered),
        personal=queries.is_personal(lowered),
        of_saying=queries.asks_what_was_said(lowered),
        of_the_past=looks_back(WORD.findall(lowered)),
        resumes=resumes,
        german={}
        if language_of(subject) == "English" and kind != "key words"
        else german_stems(subject),
    )


def _in_first_person(text: str, speakers: Collection[str]) -> tuple[str, list[str]]:
    """Rewrites "Ana's job" as "my job", as Ana would say it. Also returns the speakers named."""
    if not speakers:
        return text, []
    by_first_name: dict[str, list[str]] = {}
    for speaker in sorted(set(speakers) - _NO_NAMES):
        # The first part of "travel_agent" is a word, and that of "Ana_Silva" a name.
        parts = speaker.replace("_", " ").split() if speaker[0].isupper() else [speaker]
        by_first_name.setdefault(normalize(parts[0]), []).append(speaker)
    named: list[str] = []

    def replace(word: re.Match[str]) -> str:
        found = by_first_name.get(normalize(word[1]))
        # In "Does Will know?" it is a name, and in "Will it rain?" or "my travel budget" it is not.
        if not found or not (words_of(word[1]).stems or (word.start() and word[1].istitle())):
            return word[0]
        if queries.ends_in_determiner(text[max(word.start() - 8, 0) : word.start()].lower()):
            return word[0]
        named.extend(found)
        # In lower case it may still be a plain word, unless it is somebody's.
        return "my" if word[2] else "I" if word[1][0].isupper() else word[0]

    text = _NAME.sub(replace, text)
    if named:
        text = queries.THIRD_PERSON.sub(lambda word: "I" if word[1] else "my", text)
    return text, list(dict.fromkeys(named))
