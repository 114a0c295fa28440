"""What a query asks for: its subject, whose words, which days, and what kind of answer."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from longrecall.messages import Message
from longrecall.ranking import wording
from longrecall.ranking.dates import looks_back
from longrecall.ranking.follow_ups import Loan, borrow
from longrecall.ranking.periods import Period, read_period
from longrecall.ranking.traits import Form
from longrecall.words import fold, words_of

_CHARACTERS = 1000
_WORDS = 48

_NO_NAMES = {"user", "User", "assistant", "Assistant"}
_NAME = re.compile(r"(?<![\w@.-])(\w++)('s\b)?(?![@-]|\.\w)")
_THIRD_PERSON = re.compile(r"\b(?:(he|she)|his|her|their)\b")


@dataclass(frozen=True)
class Query:
    text: str
    """What to embed."""
    emphasis: dict[int, float]
    """Its words in their order, each with 1, or less if it is borrowed from the recent turns."""
    identifiers: list[int]
    kind: wording.Kind
    about: wording.About
    speakers: list[str]
    """Those whom it names."""
    wants: list[Form]
    period: Period | None
    tells: bool
    """Whether it opens with news of the user."""
    of_saying: bool
    """Whether it asks what was said, rather than what happened."""
    of_the_past: bool
    resumes: bool

    @property
    def words(self) -> list[int]:
        return list(self.emphasis)

    @property
    def has_subject(self) -> bool:
        """False for "What did I say yesterday?", to which no likeness means anything."""
        return bool(self.emphasis) or not (self.period or self.resumes)


def read_query(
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
    kind = wording.kind_of(lowered)
    period, subject = (None, asked) if kind == "remark" else read_period(asked, now, zone)
    subject, named = _in_first_person(subject, speakers)
    resumes = not period and wording.resumes(lowered)

    stems, identifiers = words_of("" if resumes else subject)
    words = list(dict.fromkeys(identifiers + stems))
    if kind != "key words" or period:
        asking = wording.asking_words(lowered)
        words = [word for word in words if word not in asking]
    if len(words) > _WORDS:
        words = words[: _WORDS // 2] + words[-_WORDS // 2 :]
    if not (words or period):
        words = words_of(" ".join(named)).stems

    complete = kind == "pleasantry" or resumes or period or len(text) > _CHARACTERS
    loan = Loan("", {}) if complete else borrow(text, words, recent)
    return Query(
        text=f"{loan.text} {subject}".strip(),
        emphasis=dict.fromkeys(words, 1.0) | loan.emphasis,
        identifiers=identifiers,
        kind="question" if loan.text or resumes else kind,
        about=wording.about(lowered),
        speakers=named,
        wants=wording.wants(lowered),
        period=period,
        tells=kind == "remark" or wording.tells(lowered),
        of_saying=wording.asks_what_was_said(lowered),
        of_the_past=looks_back(re.findall(r"\w+", lowered)),
        resumes=resumes,
    )


def _in_first_person(text: str, speakers: Collection[str]) -> tuple[str, list[str]]:
    """People say "my job" and not "Ana's job", so look for that. Also gives the names."""
    if not speakers:
        return text, []
    by_first_name: dict[str, list[str]] = {}
    for speaker in sorted(set(speakers) - _NO_NAMES):
        first_name = fold(speaker).replace("_", " ").partition(" ")[0]
        by_first_name.setdefault(first_name, []).append(speaker)
    named: list[str] = []

    def replace(word: re.Match[str]) -> str:
        found = by_first_name.get(fold(word[1]))
        # In "Does Will know?" it is a name, and in "Will it rain?" it is not.
        if not found or not (words_of(word[1]).stems or (word.start() and word[1].istitle())):
            return word[0]
        named.extend(found)
        return "my" if word[2] else "I"

    text = _NAME.sub(replace, text)
    if named:
        text = _THIRD_PERSON.sub(lambda word: "I" if word[1] else "my", text)
    return text, list(dict.fromkeys(named))
