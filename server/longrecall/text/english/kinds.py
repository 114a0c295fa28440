"""Subjects that people ask for by their kind, which the texts that state them seldom name."""

import re

_MY = r"(?i:(?:(?:all|of|the|my|our|old|new|current|previous|home|street|postal) )*(?:{})\W*)"
_ADDRESS = _MY.format(r"address(?:es)?|where (?:I|we) (?:used to )?lived?")
_MEDICINES = _MY.format(
    r"(?:medications?|medicines?|meds|pills|tablets|prescriptions?)(?: (?:that )?I take)?"
)

_STREETS = """
    Street St Road Rd Avenue Ave Lane Ln Drive Close Court Way Place Terrace Crescent Gardens Grove
    Square Boulevard Blvd Hill Row Mews
"""
_STREET_ADDRESS = (
    rf"\b\d{{1,5}}[a-zA-Z]?,? ((?:[A-Z][\w'’]{{1,30}} ){{1,3}}(?:{'|'.join(_STREETS.split())}))\b"
    r"|\b\d{1,5}[a-z]? ((?:[a-z]{3,30} ){1,2}(?:street|road|avenue|crescent|terrace))\b"
)
# The generic names of medicines end in a stem that says their class.
_STEMS = """
    afil artan azolam azole caine cillin codone coxib cycline dipine dronate floxacin formin
    gliptin glutide lukast mab mycin olol oxetine pentin pram pril profen raline
    semide sone solone statin tamol thiazide thyroxine tidine tiapine triptan triptyline ulin zepam
"""
_MEDICINE = (
    rf"(?i)\b([a-z]{{3,20}}(?:{'|'.join(_STEMS.split())}))\b"
    r"|\b([a-z]{4,30} \d{1,4} ?(?:mg|mcg))\b"
)

_KINDS = {_ADDRESS: _STREET_ADDRESS, _MEDICINES: _MEDICINE}


def kind_of(subject: str) -> re.Pattern[str] | None:
    """For "my address", returns a pattern whose group is "Mill Lane" in "I'm at 3 Mill Lane"."""
    written = (each for asked, each in _KINDS.items() if re.fullmatch(asked, subject))
    return next(map(re.compile, written), None)
