"""How people word the subject that they want forgotten, and how a text gives it another name."""

import re

SUBJECT = "§"
"""Stands for a word of the subject, in a text that is given to `names_given`."""
_FILLERS = """
    everything anything stuff thing things problem problems issue issues situation details info
    information use dr mr mrs ms prof professor
"""
FILLERS = frozenset(_FILLERS.split())
PEOPLE_AND_PLACES = [
    "Maria",
    "John",
    "Aisha",
    "Kenji",
    "Olga",
    "Emeka",
    "Lisbon",
    "Denver",
    "Osaka",
    "Krakow",
]
THINGS = [
    "aspirin",
    "insulin",
    "Tylenol",
    "Valium",
    "asthma",
    "eczema",
    "kayak",
    "mortgage",
    "laptop",
    "chess",
]
POSSESSOR = re.compile(r"(\w+)['’]s \w")
CONTRACTION = re.compile(r"(?:n['’]t|['’](?:s|d|m|ll|re|ve))\b")

_REQUEST = re.compile(
    r"\W*(?:please )?(?:(?:forget|erase|delete|remove|wipe) (?=\w))?"
    r"(?:(?:all|any|every|what)(?:thing|ever)?\b.{0,40}?"
    r"\b(?:about|regarding|concerning|involving|to do with"
    r"|relat\w+ to|mention(?:s|ing|ed)?(?: of)?) "
    r"|(?:about|(?:the fact )?that) )?",
    re.IGNORECASE,
)
_ALTERNATIVES = re.compile(r"[,;]? (?:and|or) |[,;] ", re.IGNORECASE)
_OWN = r"\b(?:my|our|your) (?:\w+ )?§"
_NAMING = re.compile(
    rf"{_OWN}(?:['’]s name is|,| is)? (?:called |named )?(\w+)"
    rf"|\b(\w+)(?=(?:,| is) {_OWN}(?!['’]))"
    r"|§,? \(?(?:called|named|aka|(?:also )?(?:sold|known) as|brand name) (\w+)"
    r"|§ \((\w+)\)|\b(\w+) \(§\)",
    re.IGNORECASE,
)


def subjects_in(query: str) -> list[str]:
    """Reads "forget everything about my divorce and Tom" as "my divorce" and "Tom"."""
    query = " ".join(query.split())
    subjects = (_REQUEST.sub("", each, count=1) for each in _ALTERNATIVES.split(query))
    return list(filter(None, subjects)) or [query]


def names_given(text: str) -> list[str]:
    """Returns the words that stand where Rex does in "my §, Rex", or Advil in "§ (Advil)"."""
    return ["".join(groups) for groups in _NAMING.findall(text)]
