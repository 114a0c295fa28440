"""How people word the subject that they want forgotten."""

import re

_REQUEST = re.compile(
    r"\W*(?:please )?(?:(?:forget|erase|delete|remove|wipe) (?=\w))?"
    r"(?:(?:all|any|every|what)(?:thing|ever)?\b.{0,40}?"
    r"\b(?:about|regarding|concerning|involving|to do with"
    r"|relat\w+ to|mention(?:s|ing|ed)?(?: of)?) "
    r"|(?:about|(?:the fact )?that) )?",
    re.IGNORECASE,
)
_ALTERNATIVES = re.compile(r"[,;]? (?:and|or) |[,;] ", re.IGNORECASE)

FILLERS = frozenset(("everything", "anything", "stuff", "thing", "things", "dr", "mr", "mrs", "ms"))
POSSESSOR = re.compile(r"(\w+)['’]s \w")
NAMING = re.compile(r"[ ,(/*]+(?:(?:is |was )?(?:called|named|aka|sold as|brand name) \W?)?")
"""What may stand between two names of one thing, as in "my dog, Rex" or "ibuprofen (Advil)"."""


def subjects_in(query: str) -> list[str]:
    """Reads "forget everything about my divorce and Tom" as "my divorce" and "Tom"."""
    query = " ".join(query.split())
    subjects = (_REQUEST.sub("", each, count=1) for each in _ALTERNATIVES.split(query))
    return list(filter(None, subjects)) or [query]
