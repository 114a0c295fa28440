"""Finds a user's own lasting statements and standing instructions in one message."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from longrecall.facts import tuning
from longrecall.facts.classifier import Floats
from longrecall.facts.model import FactModel, SentenceKind
from longrecall.facts.sentences import Sentence, split_clauses, split_sentences
from longrecall.facts.situation import Situation
from longrecall.text.english import facts as english

Embed = Callable[[Sequence[str]], Floats]


class FoundFact(NamedTuple):
    text: str
    """This is a substring of the message."""
    vector: Floats
    kind: Literal["fact", "instruction"]
    lasting: float
    """This is the probability that the text will still matter in later conversations."""


class _Classified(NamedTuple):
    text: str
    vector: Floats
    kind: SentenceKind


def find_facts(
    message: str, model: FactModel, embed: Embed, situation: Situation = Situation.ORDINARY
) -> list[FoundFact]:
    """Returns the facts of a message that the user wrote, in the order in which they stand."""
    if situation in (Situation.ROLE_PLAY, Situation.PASTE):
        return []
    sentences = split_sentences(message)
    sentences = [each for each in sentences if model.can_read(message[each.start : each.end])]
    classified = _classify([message[each.start : each.end] for each in sentences], model, embed)
    may_instruct = (
        len(sentences) <= tuning.MAX_INSTRUCTION_SENTENCES
        and len(message) <= tuning.MAX_READ_CHARACTERS
        and not any(map(_is_frame, classified))
        and not _asks_about_middle(sentences, classified)
    )
    found: dict[str, FoundFact] = {}
    for sentence in _own_words(sentences, classified):
        if len(sentence.text) > tuning.MAX_FACT_CHARACTERS:
            continue
        clause = _without_request(sentence, model, embed)
        if clause and situation is Situation.AFTER_DRAFT and _corrects_draft(clause):
            continue
        if clause and (fact := _as_fact(clause, may_instruct)):
            if fact.kind == "instruction" and _is_only_lead_in(fact.text, model, embed):
                fact = fact._replace(kind="fact")
            found.setdefault(fact.text, fact)
    return list(found.values())


def _classify(texts: Sequence[str], model: FactModel, embed: Embed) -> list[_Classified]:
    if not texts:
        return []
    starts = [text[: tuning.MAX_FACT_CHARACTERS].removesuffix(":") for text in texts]
    vectors = embed(starts)
    return list(map(_Classified, texts, vectors, model.classify_sentences(starts, vectors)))


def _is_frame(sentence: _Classified) -> bool:
    """Tells whether a sentence introduces a paste, a role play or a supposition."""
    is_likely = sentence.kind.frame >= tuning.FRAME_THRESHOLD
    text = sentence.text.replace("’", "'")
    return is_likely or bool(english.FRAMING.match(text) or english.ROLE_PLAY_START.match(text))


def _own_words(
    sentences: Sequence[Sentence], classified: Sequence[_Classified]
) -> list[_Classified]:
    """Returns the sentences that come before any paste, role play or supposition."""
    if not sentences or _follows_paste(sentences[-1], classified[-1]):
        return []
    own = []
    follows_request = False
    for sentence, each, after in zip(sentences, classified, [*sentences[1:], None], strict=True):
        if _is_frame(each):
            break
        has_colon = each.text.endswith(":")
        # After "help me with this", an order is more often the text in question than a wish.
        is_doubtful = follows_request and _is_instruction(each.text, each.kind)
        ends_opening = sentence.line == 0 and after is not None and after.line > 0
        is_heading = has_colon or (ends_opening and english.PRESENTS.match(each.text))
        if not (sentence.quotes or is_heading or is_doubtful):
            own.append(each)
        introduces = each.kind.frame + each.kind.request + each.kind.pasted
        if introduces >= tuning.LEAD_THRESHOLD:
            if (has_colon or ends_opening) and not english.STANDING.search(each.text):
                break
            follows_request |= bool(english.POINTS_AHEAD.search(each.text))
    return own


def _follows_paste(sentence: Sentence, last: _Classified) -> bool:
    """Tells whether the last sentence asks about the lines before it: "Proofread the above." """
    if sentence.line == 0 or sentence.quotes or last.text.endswith(":"):
        return False
    return _is_frame(last) and bool(english.POINTS_BACK.search(last.text))


def _asks_about_middle(sentences: Sequence[Sentence], classified: Sequence[_Classified]) -> bool:
    """Tells whether a message shows some lines and then asks about them: "Is it any good?" """
    if not sentences or sentences[-1].line < 2:
        return False
    first, last = classified[0].text, classified[-1].text
    asks_back = english.QUESTION.search(last) and english.POINTS_BACK.search(last)
    return bool(asks_back and english.PRESENTS.match(first))


def _without_request(sentence: _Classified, model: FactModel, embed: Embed) -> _Classified | None:
    """Cuts a request off a statement. Returns None if a clause introduces a paste."""
    asks = english.QUESTION.search(sentence.text)
    cuts = split_clauses(sentence.text)
    if not asks and sentence.kind.lasting >= tuning.WHOLE_THRESHOLD:
        cuts = [cut for cut in cuts if any(map(english.REQUEST.match, cut))]

    @cache
    def read(half: str) -> _Classified:
        """Embedding is the costly part, so a second half is read only if the first allows a cut."""
        return _classify([half], model, embed)[0]

    def may_stay(clause: str, rest: str) -> bool:
        return not english.REQUEST.match(clause) and (
            _has_request_form(rest) or read(clause).kind.lasting > sentence.kind.lasting
        )

    def may_go(rest: str) -> bool:
        threshold = tuning.CUT_THRESHOLD if _has_request_form(rest) else tuning.PLAIN_CUT_THRESHOLD
        return read(rest).kind.request >= threshold

    if any(_is_frame(read(left)) for left, _ in cuts):
        return None
    if _is_instruction(sentence.text, sentence.kind):
        return sentence
    allowed = []
    for left, right in cuts:
        # A clause that lasts this little can neither be kept nor outscore one that can.
        is_hopeless = read(left).kind.lasting < tuning.KEEP_THRESHOLD * tuning.CUT_THRESHOLD
        if not is_hopeless and may_stay(left, right) and may_go(right):
            allowed.append((read(left), read(right)))
        if may_go(left) and may_stay(right, left):
            allowed.append((read(right), read(left)))
    if not allowed:
        return sentence
    best, _ = max(allowed, key=lambda cut: cut[0].kind.lasting * cut[1].kind.request)
    return best if best.kind.lasting >= tuning.KEEP_THRESHOLD else sentence


def _has_request_form(text: str) -> bool:
    return bool(english.REQUEST.match(text)) or text.endswith("?")


def _is_instruction(text: str, kind: SentenceKind) -> bool:
    """Checks the form of a sentence as well, because a false instruction goes into every prompt."""
    text = text.replace("’", "'")
    describes = _describes(text)
    if describes and not (english.PREFERS.match(text) or english.BEFORE_REASON.match(text)):
        return False
    asks = english.QUESTION.search(text)
    if describes or not english.STANDING.search(text):
        return not asks and kind.instruction >= tuning.PLAIN_INSTRUCTION_THRESHOLD
    if asks and not english.POLITE_ORDER.match(text):
        return False
    return kind.instruction >= tuning.INSTRUCTION_THRESHOLD


def _describes(text: str) -> bool:
    return bool(english.DESCRIBES.search(text)) and not english.ADDRESSES.search(text)


def _is_only_lead_in(text: str, model: FactModel, embed: Embed) -> bool:
    """Tells "By the way, I like maps" from an order with its reason: "No maps, I'm blind"."""
    text = text.replace("’", "'")
    if not (_describes(text) and (order := english.BEFORE_REASON.match(text))):
        return False
    return _classify([order[0]], model, embed)[0].kind.instruction < tuning.BEFORE_REASON_THRESHOLD


def _corrects_draft(clause: _Classified) -> bool:
    """Tells whether a wish is more likely meant for the text that was just asked for."""
    text, _, kind = clause
    return (
        kind.instruction < tuning.DRAFT_INSTRUCTION_THRESHOLD
        and kind.instruction > kind.lasting / 2
        and not (english.BEYOND_DRAFT.search(text) or english.DESCRIBES.search(text))
    )


def _as_fact(clause: _Classified, may_instruct: bool) -> FoundFact | None:
    text, vector, kind = clause
    is_one_word = " " not in text and text.isascii()
    if is_one_word and kind.change + kind.constraint < tuning.ONE_WORD_THRESHOLD:
        return None
    if english.REPORTED.search(text):
        return None
    if _is_instruction(text, kind):
        return FoundFact(text, vector, "instruction", kind.lasting) if may_instruct else None
    if kind.lasting >= tuning.KEEP_THRESHOLD:
        return FoundFact(text, vector, "fact", kind.lasting)
    return None
