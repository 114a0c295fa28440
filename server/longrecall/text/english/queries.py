"""What the wording of a query says about it. Every function takes lower-case text."""

import re
from typing import Literal

from longrecall.text.english.passages import is_small_talk
from longrecall.text.flags import Flag
from longrecall.text.sentences import WORD
from longrecall.text.terms import has_stop_word, words_of

Kind = Literal["question", "statement", "key words", "small talk"]
About = Literal["user", "assistant", "anyone"]

ASKING = frozenset(
    words_of(
        "say tell mention remember recall remind discuss talk chat conversation ask please give "
        "list help kind type likely many thing anything something everything happen "
        "yes yeah yep sure continue"
    ).stems
)
"""Words that make a request but do not name its subject."""
ASPECTS = ASKING.union(words_of("price cost pay name call date time size take mean work").stems)
"""Those, and words that ask for a detail of some subject that was named earlier."""
THIRD_PERSON = re.compile(r"\b(?:(he|she)|his|her|their)\b")
BEFORE_A_DATE = re.compile(
    r"(?:\b(before|prior to|after|since|on|in|as of|of|during) (?:the )?)?\Z"
)

_OPENS_A_QUESTION = re.compile(
    r"^\W*(?:\w+,? )?(?:what|when(?! i\b| we\b)|where|which|who|whose|why|how)s?\b"
    r"|^\W*(?:yes|yeah|yep|sure|no|continue)(?:\W+please)?\W*$"
    r"|^\W*(?:did|do|does|is|are|was"
    r"|were|have|has|can|could|would|should|tell|remind|list|show|find|give|summari[sz]e|recap) "
)
_MIN_SENTENCE_WORDS = 3
_DETERMINER = re.compile(r"\b(?:my|our|your|the|a|an|this|any|some) $")
_LINKED_MONTH = re.compile(r"(?:from|and|of) [a-z]+")
_BARE_WEEKDAY = re.compile(r"(?:mon|tues|wednes|thurs|fri|satur|sun)day")
_TITLE_OF_A_DAY = re.compile(r"(?:\b(?i:black|good|cyber|easter|palm|ash)|\b(?!On\b)[A-Z][a-z]+) $")
_TELLS = re.compile(r"\W*(?:i|we|my|our)\b")
_PERSONAL = re.compile(r"\b(?:i|im|ive|me|my|we|our)\b")
_OWN = re.compile(r"\bmy (\w+(?: \w+)?)")
_SENTENCE = re.compile(r"\b(?:i|you|we|it|is|are|was|were|has|have|had|did|does|he|she|they)\b")
_PRONOUN = re.compile(
    r"\b(?:it|its|they|them|their|he|him|his|she|her|there|one|ones)\b"
    r"|\b(?:that|this|those|these)\b(?P<noun> \w+)?"
)
_CONTINUES = re.compile(r"\W*(?:and|but|so|also|what about|how about)\b")
_OF_ASSISTANT = re.compile(
    r"\bdid(?:n'?t)? (?:you|u)\b(?! know)|\b(?:you|u)(?:'ve|'d| had| have| ever)? (?:\w+[^e\W]ed"
    r"|said|gave|told|wrote|sent|made|did|came up|found|thought)\b"
    r"|\bthe (?:assistant|bot|ai) (?:say|said|\w+ed|recommend|suggest)"
    r"|\b(?:your|ur) (?:\w+ )?(?:advice|answer|suggestion|recommendation|idea|tip|plan)"
)
_OF_ANYONE = re.compile(r"\b(?:summar|recap|overview)|\bwe (?:discuss|talk|cover|decide|agree)")
_OF_SAYING = re.compile(
    r"\b(?:say|said|tell you|told|mention|talk|discuss|ask|chat|conversation|spoke|speak)"
    r"|\b(?:bring|brought) up\b"
)
_RESUMES = re.compile(
    r"\bwhere (?:were we|was i)\b|\b(?:left|leave) (?:off|things|it)\b"
    r"|\bwhere did we (?:stop|get to|end)|\bwhat (?:were we|was i) \w+ing\b|\bcatch me up\b"
    r"|\b(?:last|previous) (?:time|session|conversation|chat)\b|\bwhere we (?:were|stopped)\b"
    r"|\b(?:let's|we) (?:continue|resume|carry on|pick up)\b"
    r"|\bwo waren wir\b|\bна ч[её]м мы остановились|(?:我们)?(?:上次|刚才)?[聊说]到哪"
)
_RESUMING = ASKING.union(
    words_of(
        "let pick back start work hi hello hey ok okay right earlier stehengeblieben 了 里 儿"
    ).stems
)
_ARITHMETIC = re.compile(r"\b\d+ ?(?:[x×*+÷^] ?\d|% of \d| [-/] \d)")
_WANTS = {
    Flag.DATE: re.compile(
        r"^\W*(?:and )?when\b|how long|(?:what|which) (?:year|month|day|date|time)"
        r"|how many (?:days|weeks|months|years)|deadline"
    ),
    Flag.NUMBER: re.compile(r"\bhow (?:many|much|old|often|big|far)\b"),
    Flag.MONEY: re.compile(r"\b(?:how much|how expensive|price|cost|pay|paid)\b"),
    Flag.NAME: re.compile(r"\b(?:where|who|which|names?|called)\b"),
}


def kind_of(query: str) -> Kind:
    """A few words with no stop word and no question mark count as key words."""
    words = WORD.findall(query)
    if is_small_talk(words):
        return "small talk"
    if _OPENS_A_QUESTION.search(query) or query.endswith(("?", "？")):
        return "question"
    if _SENTENCE.search(query):
        return "question" if "?" in query else "statement"
    if len(words) < _MIN_SENTENCE_WORDS or not has_stop_word(query):
        return "key words"
    return "statement" if tells(query) and query.endswith((".", "!")) else "question"


def has_arithmetic(query: str) -> bool:
    return bool(_ARITHMETIC.search(query))


def ends_in_determiner(text: str) -> bool:
    return bool(_DETERMINER.search(text))


def may_be_a_name(before: str, date: str) -> bool:
    """Whether a date is only a name, as in "a gift from April" or "Black Friday".

    `before` is the text ahead of the date, in its own case.
    """
    if _BARE_WEEKDAY.fullmatch(date):
        return bool(_TITLE_OF_A_DAY.search(before))
    return bool(_LINKED_MONTH.fullmatch(date))


def tells(query: str) -> bool:
    """Whether it starts with news of the user, whatever it asks after that."""
    return bool(_TELLS.match(query))


def is_personal(query: str) -> bool:
    return bool(_PERSONAL.search(query))


def asking_words(query: str) -> frozenset[int]:
    """Returns ASKING without the words that name a subject here, like "list" in "my list"."""
    own = _OWN.findall(query)
    return ASKING.difference(words_of(" ".join(own)).stems) if own else ASKING


def about(query: str) -> About:
    """Returns whose messages are likely to hold the answer."""
    if _OF_ASSISTANT.search(query):
        return "assistant"
    return "anyone" if _OF_ANYONE.search(query) else "user"


def wants(query: str) -> list[Flag]:
    """Returns the flags that an answer would have, such as DATE for "when?"."""
    return [flag for flag, pattern in _WANTS.items() if pattern.search(query)]


def asks_what_was_said(query: str) -> bool:
    return bool(_OF_SAYING.search(query))


def refers_back(query: str) -> bool:
    """Whether it has a pronoun, or a "that" with no subject of its own after it."""
    nouns = (found["noun"] or "" for found in _PRONOUN.finditer(query))
    return any(ASPECTS.issuperset(words_of(noun).stems) for noun in nouns)


def continues(query: str) -> bool:
    return bool(_CONTINUES.match(query))


def resumes(query: str) -> bool:
    """Whether it asks where the conversation stopped, and names no subject."""
    rest, found = _RESUMES.subn(" ", query)
    return found > 0 and _RESUMING.issuperset(words_of(rest).stems)
