"""The English patterns that facts use, as features of the classifiers and as checks on them."""

import re

_AUXILIARY = r"(?:can|could|would|will|should|shall|do|does|did|is|are|am|was|have|has)"
_ASKING = (
    rf"(?:(?:what|how|why)(?:'?s)?\b(?! (?:i|we|you|they)\b)|(?:when|where|who) {_AUXILIARY}\b"
    rf"|which (?:\w+ )?{_AUXILIARY} (?:i|we|you)\b|{_AUXILIARY} (?:you|u|i|we|there)\b"
    r"|(?:is|does) (?:it|that|this)\b|any (?:ideas?|tips|advice|suggestions?|thoughts)\b)"
)
_ORDERING = r"(?:please|pls|give me|tell me|help me|show me|find me|suggest|recommend|write me)\b"
_TERSE_ASKING = r"(?:(?:is|are|does|should) \w|any(?: (?!that|you)\w+){1,4}\W*$)"
_LEAD_IN = r"(?:(?:so|and|but|ok|also|hmm),? ){0,2}"
_FIRST_PERSON = r"(?:i|im|ive|my|we|our)\b"

QUESTION = re.compile(rf"\?\W*$|^{_LEAD_IN}{_ASKING}", re.I)
"""Matches a sentence that has the form of a question."""

REQUEST = re.compile(rf"{_LEAD_IN}(?:{_ASKING}|{_ORDERING}|{_TERSE_ASKING})", re.I)
"""Matches the start of a question or of a plain request."""

POLITE_ORDER = re.compile(
    rf"{_LEAD_IN}(?:can|could|would|will) (?:you|u) (?!help|tell|explain)", re.I
)
"""Matches the start of an order that has the form of a question."""

CONTINUES = re.compile(
    r"(?:s?he(?:'?s)?|his|her|(?:(?:and|please|pls|always) )*(?:do (?:that|this|it|so|the same)"
    r"|keep (?:it|them|em|doing) (?:like|that|this))"
    r"|(?:(?:that|this|same) )?(?:applies|goes for))\b",
    re.I,
)
"""Matches the start of a sentence that needs the one before it to say what it is about."""

REFERS_BACK = re.compile(r"(?:s?he(?:'?s)?|his|her|(?!i\b)(?:\w+ ){1,2}(?:it|them))\b", re.I)
"""Matches the start of a clause whose subject or object was named earlier in its sentence."""

ADDRESSES = re.compile(
    r"(?<!thank )(?<!can )(?<!could )\b(?:you(?! know)|u|"
    r"answers?|repl(?:y|ies)|responses?|i (?:ask|never want))\b",
    re.I,
)
"""Matches words that refer to the assistant or to what it is asked to write."""

_SUBJECT = r"(?:(?:and|but|so) )?(?:i|im|ive|we|my|he|she|they|it'?s)\b"

DESCRIBES = re.compile(
    rf"(?:^|, | - ){_SUBJECT}"
    r"|\b(?:is|are|was|has|have|'m|'re|'s|'ve) (?:always|never)\b",
    re.I,
)
"""Matches a clause that describes somebody, as an order does not."""

NARRATES = re.compile(
    r"(?:always|never) (?:gonna|been|had|was|got|\w{3,}[^e\W]ed|(?!bring)\w{2,}ing)\b"
    r"|don'?t (?:like|know|have|own|feel|think)\b"
    r"|(?:(?:so|then|and|but|ok|yeah),? )?(?:i|we)(?:'ll| will)\b",
    re.I,
)
"""Matches the start of a report or a plan, such as "never been there", which orders nothing."""

PREFERS = re.compile(
    r"i(?:'?d)? (?:always |only |don'?t )?(?:prefer|rather|like|want|(?<=t )need|hate)\b", re.I
)
"""Matches the start of a preference, which may be one about how to be answered."""

BEFORE_REASON = re.compile(rf"(?!{_SUBJECT})\S+ [^,]{{3,80}}?(?=(?:,| -) {_SUBJECT})", re.I)
"""Matches the words that come before a reason, as "no maps" does in "no maps, I'm blind"."""

AFTER_REASON = re.compile(r"(?:,? so|,| -) (?!so )(?P<order>(?:(?!\bi\b)[^,]){6,60})$", re.I)
"""Matches the words that come after a reason, as "no maps" does in "I'm blind, so no maps"."""

FIRST_PERSON = re.compile(rf"\b{_FIRST_PERSON}", re.I)
"""Matches a word by which users speak of themselves."""

STANDING = re.compile(
    r"\b(?:always|never|ever|whenever|(?:every|each|any) time|from (?:now|here)|going forward"
    r"|in (?:the )?future|no more|any ?more|by default|permanently|unless i"
    r"|(?:a|new|standing|ground|the) rules?(?! [a-z])|rules?(?=:)"
    r"|for next time|in general|general rule"
    r"|call me(?! (?:an?|at|back|when|later|tomorrow)\b)"
    r"|stop \w+ing|when (?:you|i (?:ask|say|want|mention))"
    r"|(?:all|every|any) (?:\w+ ){0,2}(?:you|answers?|repl\w+))\b",
    re.I,
)
"""Matches words that make a wish last beyond one turn."""

FRAMING = re.compile(
    rf"^{_LEAD_IN}(?:please |pls |(?:can|could|would) (?:you|u) (?:please )?)?"
    r"(?:proof.?read|translate|rewrite|rephrase|reword|paraphrase|summari[sz]e|edit|pretend"
    r"|imagine|suppos(?:e|ing)|hypothetically|role.?play|act as|let['’]?s (?:play|say|pretend)"
    r"|if i (?:were|was|had)|here(?:['’]?s| is) (?:an?|the) (?!thing|deal)"
    r"|be my|you(?: are|['’]?re) (?:now|my|an?)|my character|i(?:['’]?ll| will) (?:play|be) the"
    r"|how (?:(?:do|would|can) (?:i|you|u)|to) say|tl;?dr\W*$"
    r"|make this|write an? (?:story|scene|poem)"
    r"|(?:fix|check|correct) (?:the |my |for )?(?:typos|grammar|spelling))\b",
    re.I,
)
"""Matches plain openings of a paste or a role play, which always count as such."""

_POLITELY = rf"{_LEAD_IN}(?:(?:hey|hi),? )?(?:pl(?:ease|[sz]) |(?:can|could|would) (?:you|u) )*"
_GAME = r"(?:role.?play\w*|rp|d ?[n&] ?d|rpg|text adventure|improv|scene|mock \w+)"
_ADVISER = r"(?:nutritionist|dieti[ct]ian|doctor|therapist|coach|trainer|tutor|expert|advis[eo]r)"

ROLE_PLAY_START = re.compile(
    rf"(?:^|[.!?,] |\n){_POLITELY}(?:role.?play(?: as| with|:| time|\W*$)|(?:stay|be) in character"
    r"|(?:let'?s|(?:can|could|shall) we|(?:i )?(?:want to|wanna)) "
    rf"(?:role.?play|rp|pretend|(?:do|play|try|start|run|continue) (?:[\w-]+ ){{0,3}}{_GAME})\b"
    r"|(?:you(?:'re| are)|ur|you play|you be|be) (?:the|my|an?) [^.?]{1,50}[ .]"
    r"i(?:'?ll| will)? (?:be|play) (?:the|an?|your)\b"
    # Somebody who asks a pretended adviser, or asks one question, goes on to tell the truth.
    rf"|pretend (?:that )?(?:you|u|ur|youre|we|to be)\b(?!.{{0,30}}{_ADVISER})"
    r"(?!.*(?:\?|\b(?:explain|write|tell me|give me)\b)))",
    re.I,
)
"""Matches words that open a role play of several turns, as a supposition does not."""

ROLE_PLAY_END = re.compile(
    r"\b(?:enough (?:of (?:that|this|the)|(?:role.?)?play\w*|pretending)|that'?s enough\W*$"
    r"|back to (?:normal|reality|real|work|being)|(?:out of|break|drop(?: the)?) character|ooc"
    r"|(?:stop|end|quit|exit|drop|done|finished|no more)(?: with)?(?: the| this| our)? "
    rf"(?:{_GAME}|game|act|pretending|playing)|let'?s stop|(?:{_GAME}|game)(?: is|'?s)? over"
    r"|(?:in )?real life|irl|(?:real|serious) question|for real now|seriously though)\b",
    re.I,
)
"""Matches words that end a role play."""

AWAITS_TEXT = re.compile(
    rf"{_POLITELY}(?:(?:summari[sz]e|proof.?read|translate|rewrite|rephrase|reword|paraphrase"
    r"|tl;?dr|spell.?check|edit|(?:fix|check) (?:the |my )?(?:typos|grammar|spelling)(?: in)?)"
    r"(?: (?:this|these|the following|something|an?|some)(?: \w+)?(?: (?:in)?to \w+)?)?"
    r"(?: for me)?(?:,? pl(?:ease|[sz]))?"
    r"|i(?:'?ll| will|'?m (?:going|about) to|'?m gonna) (?:paste|forward)\b[^.:\n]{0,60})\W*$",
    re.I,
)
"""Matches a whole message that asks for work on a text which it does not hold."""

INVITES_PASTE = re.compile(
    r"(?:^|[.!?,:] |\b(?:please|you|just|and) )(?:paste (?!it in(?:to)? (?:the|your))"
    r"(?:it|them|the|your|that|what|away|in|here|below)\b"
    r"|(?:send|share|copy|drop|forward|post|show)(?: me)? "
    r"(?:it|them|(?:the|their|his|her) (?:\w+ )?"
    r"(?:text|message|e-?mail|letter|draft|essay|post|paragraph|passage|document|note|review))\b"
    r"(?! (?:to|with|off|by|on|before|and paste)\b))"
    r"|\bwhat (?:does|did) (?:it|he|she|they|the \w+) (?:say|write)\?",
    re.I,
)
"""Matches the assistant's request for a text that the user has spoken of."""

CONDITION = re.compile(r"\b(?:if|otherwise|whenever|then)\b", re.I)
"""Matches a word that makes such a request an offer, or a step in some directions."""

THIS_TIME = re.compile(r"\b(?:for (?:this|that|now)\W*$|th(?:is|at) (?:one|time|once)\b)", re.I)
"""Matches words that limit a wish to one answer."""

BEYOND_DRAFT = re.compile(
    r"\b(?:you|your|ur|answers|replies|responses)\b"
    r"|\b(?:address|with|w|talk to|speak to|stop \w+ing) me\b"
    r"|(?!never|no more|stop)" + STANDING.pattern,
    re.I,
)
"""Matches words that show a wish to be about more than the text that was just written."""

REPORTED = re.compile(
    r"\b(?:say(?:s|ing)?|said|wr(?:ote|ites)|like|(?:tells?|told|taught) \w+),? "
    r"(?:to )?(?:always|never)\b",
    re.I,
)
"""Matches an order that somebody else gave."""

PASSES_ON = re.compile(
    r"(?<!\bi)(?<!\bwe) (?:says|said|writes|wrote|reads|sent|replied|posted|tweeted|commented"
    r"|texted|messaged|e-?mailed|whatsapped|dm'?e?d)(?: (?:me|us|back|in|this))*(?::$| [-–—] i)",
    re.I,
)
"""Matches the end of words that pass on somebody else's, as in "my aunt texted me:"."""

NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+")
"""Matches a word with a capital inside a sentence, which is usually a name."""

FEATURES = (
    QUESTION,
    STANDING,
    ADDRESSES,
    DESCRIBES,
    re.compile(r"^(?:i|im|ive|we|my)\b", re.I),
    FIRST_PERSON,
    re.compile(r"\b(?:this|that|these|those|it|above|below|following)\b", re.I),
    re.compile(r"\b(?:today|tonight|right now|this (?:morning|time|one|once))\b", re.I),
    re.compile(r"\b(?:pretend|imagine|suppos(?:e|ing)|hypothetical\w*|role.?play|if i)\b", re.I),
    re.compile(r"^(?:please |pls )?(?:always|never|don'?t|do not|stop|no)\b", re.I),
    re.compile(r"\b(?:what|when|where|who|why|how|which)\b.*\b(?:did|was|were|has)\b", re.I),
    re.compile(r"\b(?:now|again|new|these days|instead|no longer|any ?more|last \w+)\b", re.I),
    NAME,
)
"""Each of these is one feature of the classifiers."""

CLAUSE_BREAK = re.compile(
    r"(?:[,;]| [-–—]|—)\s*+(?<!\d,)(?:(?:so|and|but|because|since|as|btw),? )?"
    r"| (?:so|because|since|cos|btw|but) "
    rf"| (?:and |as )?(?={_ASKING}|{_ORDERING}|(?:i'?m|i am|i have|i don'?t|i can'?t)\b)",
    re.I,
)
"""Matches a place where a statement and a request may meet in one sentence."""

UNFINISHED = re.compile(
    r"\b(?:about|of|on|in|at|for|to|with|from|if|that|and|or|see|know|sure|ask|learn|decide"
    r"|understand|wonder(?:ing)?|think|which|who|i|we|don'?t|never|always)$",
    re.I,
)
"""Matches the end of a clause that the next words complete, as in "I'll try it and see"."""

ABBREVIATION = re.compile(r"\b(?:mr|mrs|ms|dr|prof|st|vs|approx|e\.g|i\.e|[a-z]\.[a-z])\.$", re.I)
"""Matches the end of a text whose last full stop does not end a sentence."""

INITIAL = re.compile(
    r"(?<= [A-HJ-Z])\. (?!(?:My|We|He|She|It|They|The|This|That|Always|Never|Please|Also|And|But"
    r"|So|No|Do|Don|Can|Is|Any|What|How|Thanks)\b)(?:[A-Z]\.|[A-Z][a-z]|O['’][A-Z])"
)
"""Matches the full stop in "J. Smith", and not that in "vitamin D. My doctor says so"."""

BANS_WORDS = re.compile(
    r"\b(?:never|don['’]?t|do not|stop|quit|avoid) (?:ever )?"
    r"(?:say|us|writ|(?:start|open|begin|end)\w* (?:\w+ ){0,2}with)\w*"
    r"(?: the (?:words?|phrase))? $",
    re.I,
)
"""Matches the words before a quotation that the user does not want to read again."""

LETTER_START = re.compile(
    r"^[ \t]*(?:(?:from|to|subject|cc|sent|user|assistant|system):|dear \w|-{3,}"
    r"|(?:hi|hello|hey) (?!there|again)[\w .]{1,30},[ \t\r]*$|on .{5,80} wrote:"
    r"|\[?(?:[\d/.-]{6,10},? )?\d\d?:\d\d[\d: apm]*\]?(?: -)? [^:\n]{1,30}: )",
    re.I | re.M,
)
"""Matches the first line of a pasted letter, e-mail or transcript."""

PRESENTS = re.compile(
    rf"{_LEAD_IN}(?:here['’]?s|(?:here|this|below) is|(?:here|these) are) (?:my|our|their|his|her) "
    r"(?!situation|problem|issue|question|story|background|setup|deal|\w+ (?:and|who)\b)",
    re.I,
)
"""Matches the start of a line that presents a document."""

POINTS_AHEAD = re.compile(r"\b(?:this|these|below|following)\b", re.I)
"""Matches a word by which a request may refer to the text after it."""

POINTS_BACK = re.compile(r"\b(?:above|that|this|it)\b|[\^↑]", re.I)
"""Matches a word by which a request may refer to the text before it."""
