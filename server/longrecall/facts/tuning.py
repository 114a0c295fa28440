"""The numbers that were set by hand for finding and choosing facts."""

# Fitting. A change here needs a new `_CODE_VERSION` in model.py.

FIT_STEPS = 150
"""How many steps of gradient descent fit a classifier."""
SENTENCE_PENALTY = 0.3
"""The L2 penalty of the sentence classifier. A higher one gives less extreme probabilities."""
SUBJECT_PENALTY = 0.15
"""The L2 penalty of the subject classifier."""
TURN_PENALTY = 0.1
"""The L2 penalty of the classifier of turns."""
WORD_FEATURE = 0.8
"""The length of a text's word features, next to an embedding whose length is about 1."""
PATTERN_FEATURE = 0.5
"""The value of a pattern's feature, on the same scale."""
MIN_WORD_EXAMPLES = 6
"""A word becomes a feature when this many examples have it."""
MIN_TRANSLATIONS_MATCHED = 0.7
"""A model reads other scripts if it matches this share of translations to their originals."""

# Finding. A change here needs a new `features.VERSION`.

KEEP_THRESHOLD = 0.12
"""A sentence is kept if it is at least this likely to be lasting."""
LIST_THRESHOLD = 0.7
"""A fact is shown in the list of what is known if it is at least this likely to be lasting."""
INSTRUCTION_THRESHOLD = 0.5
"""A sentence is a standing instruction if it is at least this likely to be one."""
PLAIN_INSTRUCTION_THRESHOLD = 0.6
"""This applies instead if the sentence has no word such as "always" that makes it last."""
LONG_INSTRUCTION_THRESHOLD = 0.85
"""This applies instead if such a sentence is also long, since prose often speaks of style."""
MAX_PLAIN_WISH_WORDS = 13
"""A sentence with more words is long."""
DESCRIBING_INSTRUCTION_THRESHOLD = 0.7
"""This applies instead if the sentence also describes somebody, as "I prefer tables" does."""
OPENING_REQUEST_ODDS = 0.5
"""The odds that a wish is a one-off request fall by this factor if there is nothing to correct."""
WITH_REASON_THRESHOLD = 0.1
"""The end of a statement is read as an order only if the whole is this likely an instruction."""
AFTER_REASON_THRESHOLD = 0.7
"""An order that follows its reason is an instruction only if it is this likely one without it."""
BEFORE_REASON_THRESHOLD = 0.2
"""An order that gives its reason is an instruction only if it is this likely one without it."""
ONE_WORD_THRESHOLD = 0.6
"""A single word, such as "Engaged!", is kept if it is this likely a change or a constraint."""
FRAME_THRESHOLD = 0.5
"""Text after words that are this likely to introduce a paste or a role play is left out."""
COLON_FRAME_THRESHOLD = 0.25
"""This applies instead to words that end in a colon."""
LEAD_THRESHOLD = 0.5
"""Text after a colon or a first line is left out if that is this likely to ask about it."""
CUT_THRESHOLD = 0.5
"""A clause is cut from its sentence only if the rest is this likely a request or an aside."""
PLAIN_CUT_THRESHOLD = 0.85
"""This applies instead if the rest does not have the form of a question or a request."""
WHOLE_THRESHOLD = 0.7
"""A sentence that is this likely to be lasting, and holds no request, is never cut."""
MAX_READ_CHARACTERS = 4000
"""Only so much of a message is read. Of a longer one, only a short first line can give facts."""
MAX_SENTENCES = 24
"""At most this many sentences of a message are embedded."""
MAX_CUTS = 4
"""At most this many ways of cutting one sentence in two are tried."""
MAX_FACT_CHARACTERS = 400
"""A longer sentence is not a fact."""
MAX_JOINED_CHARACTERS = 140
"""A fragment, or a sentence about "he" or "she", joins the one before it up to this length."""
MAX_FRAGMENT_WORDS = 10
"""A longer sentence is taken to say what it is about."""
OWN_CONSTRAINT_THRESHOLD = 0.5
"""A fragment that is this likely a constraint, such as "nut allergy", stays a fact of its own."""
MAX_INSTRUCTION_SENTENCES = 8
"""A message with more sentences is probably a document, and gives no instruction."""
MIN_QUOTED_WORDS = 4
"""Fewer words between quotation marks are taken for a name, and not for quoted speech."""
MAX_ROLE_PLAY_MESSAGES = 30
"""A role play that nobody ends silences this many of the user's later messages."""
MAX_ROLE_PLAY_SECONDS = 2 * 3600
"""It silences none that comes this long after its opening."""
MAX_FOLLOW_UP_SECONDS = 15 * 60
"""A message that comes later than this is not the text or the correction for a request."""
MAX_DRAFT_MESSAGES = 12
"""A wish may correct a text that was asked for up to this many user messages earlier."""
DRAFT_THRESHOLD = 0.35
"""A message asks for such a text if it is this likely to be a task."""
MAX_ACKNOWLEDGEMENT_CHARACTERS = 30
"""A reply of this length, such as "Will do.", holds nothing that a wish could correct."""
MAX_INVITATION_CHARACTERS = 200
"""A longer reply is an answer, even if it also asks for a text to be pasted."""
MAX_CUE_CHARACTERS = 400
"""Only so much of an earlier message is searched for words that bear on later ones."""

# Choosing. A fact's score is a weighted sum of signals.

PRIOR_FACTS = 20
"""The mean of the examples counts as this many facts in the mean vector of a user."""
MEANING_WEIGHT = 10.0
"""The weight of the cosine of query and fact, after the user's mean vector is subtracted."""
SUBJECT_WEIGHT = 5.0
"""The weight of the square root of the probability that query and fact share a subject."""
WORD_WEIGHT = 0.7
"""The weight of a shared word that no other fact has. More common words count for less."""
LASTING_WEIGHT = 2.0
"""The weight of the logarithm of how lasting the fact is."""
CONSTRAINT_WEIGHT = 1.5
"""The weight of the probability that the fact is one to take care over, such as an allergy."""
MIN_SCORE = 0.5
"""A fact with a lower score is unlikely to help."""
BEST_FACT_ALLOWANCE = 1.0
"""For a task, the best fact may score this much lower. A user with few facts has no better."""
UNREADABLE_SCORE = 6.0
"""If the model cannot read the query or the fact, a rare shared word gives this score."""
MAX_SCORE_GAP = 9.0
"""A fact that scores this far below the best one is unlikely to add anything."""
PAST_SCORE_GAP = 3.5
"""This gap applies instead to a question about the past, which one or two facts will answer."""
NO_MEMORY_PENALTY = 11.0
"""The minimum score rises by up to this much, as it gets likelier that a turn needs no memory."""
PAST_PENALTY = 3.0
"""It rises by this much for a question about the past, which passages answer too."""
PROFILE_THRESHOLD = 0.5
"""A query that is this likely to ask for all that is known gets every listed fact."""
PROFILE_REPEAT_PENALTY = 0.1
"""In such an answer, a fact loses this much for each better fact on its subject."""
PROFILE_CONSTRAINT_WEIGHT = 0.3
"""In such an answer, a fact such as an allergy gains this much."""
BUDGET_MARGIN = 2.0
"""No more facts are offered once their estimated tokens exceed the budget by this factor."""
MAX_GROUPS = 40
"""At most this many instructions are chosen, and this many facts for "what do you know?"."""
MAX_RELEVANT = 29
"""At most this many facts are chosen because they bear on a query."""
FEW_RELEVANT = 6
"""A user with few facts gets at most this many, plus a share of them all."""
RELEVANT_SHARE = 0.2
"""This is that share. Few of anybody's facts bear on one request."""
INSTRUCTION_SHARE = 0.5
"""Instructions beyond this share of the budget come after the facts that bear on the request."""
CHARACTERS_PER_TOKEN = 4
"""This estimates the tokens of a fact from its length."""
LINE_TOKENS = 3
"""A fact's line costs this many tokens on top of its text."""

# Linking a fact to newer ones. The link is their centred cosine plus the terms below.

LINK_SUBJECT_WEIGHT = 0.1
"""The weight of the square root of the probability that both facts share a subject."""
LINK_CHANGE_WEIGHT = 2.0
"""The weight of the same signal, times the probability that the newer fact tells of a change."""
LINK_LENGTH_WEIGHT = 0.4
"""The newer one's length counts against a link, as long sentences on one project are all alike."""
SHORT_FACT_TOKENS = 12
"""Length counts only from this many tokens."""
LINK_INSTRUCTION_WEIGHT = 0.35
"""This is added instead of the other terms if the older one is an instruction."""
LINK_OPENING_WEIGHT = 0.55
"""This is added if both are short and begin alike, as in "I live in York", "I live in Bath"."""
LINK_NAME_WEIGHT = 0.3
"""This is added if the newer one has a name that the older has, such as that of a pet."""
LINK_WORD_WEIGHT = 0.5
"""The weight of a rare word that both have, times the probability that the newer is a change."""
MAX_FACTS_SHARING = 4
"""A word or an opening that more facts have does not say that two of them are on one subject."""
OPENING_WORDS = 3
"""Two facts begin alike if they share this many first words. A short one has at most twice that."""
LINK_THRESHOLD = 0.8
"""A newer fact comes with an older one if the sum reaches this."""
MAX_LINKS = 2
"""A fact brings along this many of its strongest links, and also its newest one."""
MAX_GROUP_FACTS = 6
"""A group stops following links at this size."""
LINK_PASSAGE_THRESHOLD = 0.5
"""A recalled passage brings newer facts if it and they are this likely to be lasting."""
REPEAT_THRESHOLD = 0.8
"""A newer fact repeats an older one if it has all its words and their cosine reaches this."""
