"""What the wording of a lower-case query gives away. Other languages than English give little."""

import re
from typing import Literal

from longrecall.ranking.traits import Form, is_pleasantry
from longrecall.words import words_of

Kind = Literal["question", "remark", "key words", "pleasantry"]
About = Literal["user", "assistant", "anyone"]

ASKING = frozenset(
    words_of(
        "say tell mention remember recall remind discuss talk chat conversation ask please give "
        "list help kind type likely many thing anything something everything happen "
        "yes yeah yep sure continue"
    ).stems
)
"""Words that belong to the asking and not to its subject."""

_WORD = re.compile(r"\w+")
_OPENS_A_QUESTION = re.compile(
    r"^\W*(?:\w+,? )?(?:what|when(?! i\b| we\b)|where|which|who|whose|why|how)\b"
    r"|^\W*(?:yes|yeah|yep|sure|no|continue)(?:\W+please)?\W*$"
    r"|^\W*(?:did|do|does|is|are|was"
    r"|were|have|has|can|could|would|should|tell|remind|list|show|find|give|summari[sz]e|recap) "
)
_TELLS = re.compile(r"\W*(?:i|we|my|our)\b")
_OWN = re.compile(r"\bmy (\w+(?: \w+)?)")
_SENTENCE = re.compile(r"\b(?:i|you|we|it|is|are|was|were|has|have|had|did|does|he|she|they)\b")
_OF_ASSISTANT = re.compile(
    r"\bdid(?:n't)? you\b(?! know)|\byou(?:'ve|'d| had| have| ever)? (?:\w+[^e\W]ed|said|gave"
    r"|told|wrote|sent|made|came up|found|thought)\b|\bthe (?:assistant|bot|ai) (?:say|said|\w+ed"
    r"|recommend|suggest)|\byour (?:\w+ )?(?:advice|answer|suggestion|recommendation|idea|tip|plan)"
)
_OF_ANYONE = re.compile(r"\b(?:summar|recap|overview)|\bwe (?:discuss|talk|cover|decide|agree)")
_OF_SAYING = re.compile(
    r"\b(?:say|said|tell you|told|mention|talk|discuss|ask|chat|conversation|spoke|speak)"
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
_WANTS = {
    Form.DATE: re.compile(
        r"^\W*(?:and )?when\b|how long|(?:what|which) (?:year|month|day|date|time)"
        r"|how many (?:days|weeks|months|years)|deadline"
    ),
    Form.NUMBER: re.compile(r"\bhow (?:many|much|old|often|big|far)\b"),
    Form.MONEY: re.compile(r"\b(?:how much|how expensive|price|cost|pay|paid)\b"),
    Form.NAME: re.compile(r"\b(?:where|who|which|names?|called)\b"),
}


def kind_of(query: str) -> Kind:
    """What is not recognisably an English sentence counts as key words."""
    if is_pleasantry(_WORD.findall(query)):
        return "pleasantry"
    if _OPENS_A_QUESTION.search(query):
        return "question"
    if not _SENTENCE.search(query):
        return "key words"
    return "question" if "?" in query else "remark"


def tells(query: str) -> bool:
    """Whether it opens with news of the user, whatever it asks after that."""
    return bool(_TELLS.match(query))


def asking_words(query: str) -> frozenset[int]:
    """ASKING, less the "list" of "my list"."""
    own = _OWN.findall(query)
    return ASKING.difference(words_of(" ".join(own)).stems) if own else ASKING


def about(query: str) -> About:
    """Whose words are likely to hold the answer."""
    if _OF_ASSISTANT.search(query):
        return "assistant"
    return "anyone" if _OF_ANYONE.search(query) else "user"


def wants(query: str) -> list[Form]:
    """What an answer would have in it."""
    return [form for form, pattern in _WANTS.items() if pattern.search(query)]


def asks_what_was_said(query: str) -> bool:
    return bool(_OF_SAYING.search(query))


def resumes(query: str) -> bool:
    """Whether it asks where the conversation stopped, and names no subject."""
    rest, found = _RESUMES.subn(" ", query)
    return found > 0 and _RESUMING.issuperset(words_of(rest).stems)
