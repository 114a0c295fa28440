"""The patterns that mark a sentence as worth keeping in a summary."""

import re

IDENTIFIER = re.compile(r"\w[@_]\w|[^\W\d]-?\d|\b[A-Z]{4}|\w\.[a-z]{2}")
NAME = re.compile(r" (?<=[\w,.] )[A-ZÀ-ÞА-Я][^\W\d]")
# These three are for lower-case text.
DECISION = re.compile(
    r"\b(?:decid|decision|agree|chose|choose|settled|go with|going with|must|never|always|prefer"
    r"|remember|deadline|actually|correction|instead|cancel|confirm|allerg)"
)
OPEN = re.compile(r"\b(?:still|open question|undecided|not sure|not yet|to do|todo|unresolved)\b")
ABOUT_THE_SPEAKER = re.compile(r"\b(?:my|our|i am|i'm|i’m|i have|i work|i live|we)\b")
