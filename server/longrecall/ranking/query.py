"""What a query asks for: its subject, whose words, which days, and what kind of answer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from longrecall.fields import microseconds
from longrecall.messages import Message
from longrecall.ranking.dates import Days, Viewpoint, mentions
from longrecall.ranking.traits import PLEASANTRIES, Form, looks_back
from longrecall.words import fold, words_of

Kind = Literal["question", "remark", "pleasantry"]
About = Literal["user", "assistant", "anyone"]

_CHARACTERS = 1000
_WORDS = 48
_BORROWED_TURNS, _BORROWED_CHARACTERS, _BORROWED_WORDS = 3, 200, 24

_WORD = re.compile(r"\w+")
_ASKING = frozenset(
    words_of(
        "say tell mention remember recall remind discuss talk chat conversation ask please give "
        "list help kind type likely many thing anything something everything happen"
    ).stems
)
_QUESTION = re.compile(
    r"[?？]|^\W*(?:what|when|where|which|who|whose|why|how|did|do|does|is|are|was|were|have|has|can"
    r"|could|tell|remind|list|show|find|give|summari[sz]e|recap)\b"
)
_STATEMENT = re.compile(r"\b(?:i|we|it|is|are|was|were|has|have|had|he|she|they)\b")
_OF_ASSISTANT = re.compile(
    r"\b(?:did|didn't|have|had|were) you\b|\byou(?:'ve|'d| had| have)? (?:\w+[^e\W]ed|said|gave"
    r"|told|wrote|sent|made|came up|found|thought)\b|\bthe (?:assistant|bot|ai) (?:say|said|\w+ed"
    r"|recommend|suggest)|\byour (?:\w+ )?(?:advice|answer|suggestion|recommendation|idea|tip|plan)"
)
_OF_ANYONE = re.compile(r"\b(?:summar|recap|overview)|\bwe (?:discuss|talk|cover|decide|agree)")
_OF_SAYING = re.compile(
    r"\b(?:say|said|tell|told|mention|talk|discuss|ask|chat|conversation|write|wrote|spoke|speak)"
)
_RESUMES = re.compile(
    r"\bwhere (?:were|was) (?:we|i)\b(?=\W*(?:again\W*)?$)|\b(?:left|leave) (?:off|things|it)\b"
    r"|\bwhere did we (?:stop|get to|end)|\bwhat (?:were|was) (?:we|i) \w+ing\b|\bcatch me up\b"
    r"|\b(?:last|previous) (?:time|session|conversation|chat)\b|\bwhere we (?:were|stopped)\b"
    r"|^\W*(?:let's |can we |shall we )?(?:continue|resume|carry on|pick up)\b"
    r"|\bwo waren wir\b|\bна ч[её]м мы остановились|聊到哪|说到哪"
)
_RESUMING = frozenset(
    words_of(
        "let continue resume carry pick back start work hi hello hey ok okay right last time "
        "earlier stehengeblieben 我们 了 里 儿 上次 刚才"
    ).stems
)
_FOLLOWS_UP = re.compile(
    r"^\W*(?:and|but|so|also|what about|how about)\b"
    r"|\b(?:it|its|that|this|they|them|their|those|these|he|him|his|she|her|there|one)\b"
)
_FOLLOW_UP_WORDS = 3
_WANTS = {
    Form.DATE: r"^\W*(?:and )?when\b|how long|(?:what|which) (?:year|month|day|date|time)"
    r"|how many (?:days|weeks|months|years)|deadline",
    Form.NUMBER: r"\bhow (?:many|much|old|often|big|far)\b",
    Form.MONEY: r"\bhow (?:much|expensive)\b|\b(?:price|cost|pay|paid)\b",
    Form.NAME: r"\b(?:where|who|which|names?|called)\b",
}
_WANTED = {form: re.compile(pattern) for form, pattern in _WANTS.items()}
_LEADING = re.compile(
    r"(?:\b(?:(?P<before>before|prior to)|(?P<after>after)|(?P<since>since)|on|in|as of|of|during)"
    r" (?:the )?)?$"
)
_THIRD_PERSON = re.compile(r"\b(?:(he|she)|his|her|their)\b")


@dataclass(frozen=True)
class Query:
    text: str
    """What to embed."""
    emphasis: dict[int, float]
    """Its words in their order, each with 1, or less if it is borrowed from the recent turns."""
    identifiers: list[int]
    kind: Kind
    about: About
    speakers: list[str]
    """The speakers whom it names."""
    wants: list[Form]
    days: Days | None
    period: tuple[int, int] | None
    """`days` by the user's clock, in microseconds."""
    said_then: bool
    """Whether it asks what was said on those days, rather than what happened on them."""
    resumes: bool
    borrows: bool

    @property
    def words(self) -> list[int]:
        return list(self.emphasis)

    @property
    def has_subject(self) -> bool:
        """ "What did I say yesterday?" has none, so likeness to it means nothing."""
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
    asked = _clipped(text.strip(), _CHARACTERS).replace("’", "'")
    lowered = asked.lower()
    kind = _kind_of(lowered)
    subject, days = asked, None
    if kind == "question":
        subject, days = _without_dates(asked, now.astimezone(zone).date())
    subject, named = _in_first_person(subject, speakers)
    stems, identifiers = words_of(subject)
    emphasis = dict.fromkeys([word for word in identifiers + stems if word not in _ASKING], 1.0)
    resumes = not days and _resumes(lowered)
    if resumes:
        emphasis = {}
    elif named and not emphasis and not days:
        emphasis = dict.fromkeys(words_of(" ".join(named)).stems, 1.0)

    turns = []
    if kind != "pleasantry" and not (resumes or days) and _follows_up(lowered, len(emphasis)):
        turns = _turns_before(text, recent)
    return Query(
        text=" ".join([*turns, subject]),
        emphasis=_at_most(emphasis, _WORDS) | _borrowed(turns, emphasis),
        identifiers=identifiers,
        kind="question" if turns or resumes else kind,
        about=_about(lowered),
        speakers=named,
        wants=[form for form, pattern in _WANTED.items() if pattern.search(lowered)],
        days=days,
        period=_period(days, zone) if days else None,
        said_then=bool(days and (not emphasis or _OF_SAYING.search(lowered))),
        resumes=resumes,
        borrows=bool(turns),
    )


def _clipped(text: str, characters: int) -> str:
    """Around a long paste, the request stands at the start or at the end."""
    half = characters // 2
    return text if len(text) <= characters else f"{text[:half]} {text[-half:]}"


def _at_most(emphasis: dict[int, float], count: int) -> dict[int, float]:
    words = list(emphasis)
    kept = words if len(words) <= count else words[: count // 2] + words[-count // 2 :]
    return dict.fromkeys(kept, 1.0)


def _kind_of(lowered: str) -> Kind:
    if PLEASANTRIES.issuperset(_WORD.findall(lowered)):
        return "pleasantry"
    # A few key words, as typed into a search box, are a question too.
    return "remark" if _STATEMENT.search(lowered) and not _QUESTION.search(lowered) else "question"


def _about(lowered: str) -> About:
    if _OF_ASSISTANT.search(lowered):
        return "assistant"
    return "anyone" if _OF_ANYONE.search(lowered) else "user"


def _resumes(lowered: str) -> bool:
    rest, found = _RESUMES.subn(" ", lowered)
    return found > 0 and (_ASKING | _RESUMING).issuperset(words_of(rest).stems)


def _without_dates(text: str, today: date) -> tuple[str, Days | None]:
    """The text less the dates that only say when something was, and the days that they span."""
    # Lower case may be longer, which would shift every place found in it.
    lowered = text.replace("İ", "I").lower()
    view = Viewpoint(today, looks_back(_WORD.findall(lowered)))
    spans: list[Days] = []
    for (first, last), start, end in reversed(list(mentions(lowered, view))):
        leading = _LEADING.search(lowered, max(start - 16, 0), start)
        assert leading
        if leading["before"]:
            first -= timedelta(7)
        elif leading["after"]:
            last += timedelta(7)
        elif leading["since"]:
            last = max(last, today)
        spans.append((first, last))
        if first <= today and (view.looks_back or last < today):
            text = text[: leading.start()].rstrip() + text[end:]
    return text, (min(spans)[0], max(last for _, last in spans)) if spans else None


def _period(days: Days, zone: ZoneInfo) -> tuple[int, int]:
    first, last = (
        datetime.combine(days[0], time.min, zone),
        datetime.combine(days[1], time.max, zone),
    )
    return microseconds(first), microseconds(last)


def _in_first_person(text: str, speakers: Collection[str]) -> tuple[str, list[str]]:
    """ "Where does Ana live?" becomes "Where does I live?", which is how Ana would speak of it."""
    by_first_name: dict[str, list[str]] = {}
    for speaker in sorted(speakers):
        by_first_name.setdefault(fold(speaker).replace("_", " ").partition(" ")[0], []).append(
            speaker
        )
    named: list[str] = []

    def replace(word: re.Match[str]) -> str:
        found = by_first_name.get(fold(word[1]), [])
        # Will is a name; "will" and "Will it rain?" are not.
        if not found or not (words_of(word[1]).stems or (word.start() and word[1].istitle())):
            return word[0]
        named.extend(found)
        return "my" if word[2] else "I"

    if speakers:
        text = re.sub(r"(?<![\w@.-])(\w++)('s\b)?(?![@-]|\.\w)", replace, text)
    if named:
        text = _THIRD_PERSON.sub(lambda word: "I" if word[1] else "my", text)
    return text, list(dict.fromkeys(named))


def _follows_up(lowered: str, words: int) -> bool:
    return words == 0 or (words <= _FOLLOW_UP_WORDS and bool(_FOLLOWS_UP.search(lowered)))


def _turns_before(text: str, recent: Sequence[Message]) -> list[str]:
    said = [m.text for m in recent if m.role in ("user", "assistant") and m.text not in ("", text)]
    return [turn[:_BORROWED_CHARACTERS] for turn in said[-_BORROWED_TURNS:]]


def _borrowed(turns: Sequence[str], own: Collection[int]) -> dict[int, float]:
    """The subject is in the words that the turns share, and failing that in the newest."""
    turns_with = Counter(
        word
        for turn in reversed(turns)
        for word in dict.fromkeys(words_of(turn).stems)
        if word not in own and word not in _ASKING
    )
    return {word: min(n / 2, 1.0) for word, n in turns_with.most_common(_BORROWED_WORDS)}
