"""Finds a user's own lasting statements and standing instructions in one message."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from longrecall.facts import tuning
from longrecall.facts.classified import Classified, Embed, classify
from longrecall.facts.classifier import Floats
from longrecall.facts.instructions import (
    asks_for_work,
    could_correct_draft,
    ends_in_order,
    is_instruction,
    is_only_lead_in,
    with_nothing_to_correct,
)
from longrecall.facts.model import FactModel
from longrecall.facts.sentences import Sentence, split_clauses, split_sentences
from longrecall.facts.situation import Situation
from longrecall.facts.traits import traits_of
from longrecall.text.english import facts as english


class FoundFact(NamedTuple):
    text: str
    """This is a substring of the message."""
    vector: Floats
    kind: Literal["fact", "instruction"]
    lasting: float
    """This is the probability that the text will still matter in later conversations."""
    traits: bytes = b""


def find_facts(
    message: str,
    model: FactModel,
    embed: Embed,
    situation: Situation = Situation.ORDINARY,
    sitting: Sequence[str] = (),
) -> list[FoundFact]:
    """Returns the facts of a message that the user wrote, in the order in which they stand.

    `sitting` has the user's messages that lead up to it.
    """
    if situation in (Situation.ROLE_PLAY, Situation.PASTE):
        return []
    sentences = split_sentences(message)
    sentences = [each for each in sentences if model.can_read(message[each.start : each.end])]
    classified = classify([message[each.start : each.end] for each in sentences], model, embed)
    may_instruct = (
        len(sentences) <= tuning.MAX_INSTRUCTION_SENTENCES
        and len(message) <= tuning.MAX_READ_CHARACTERS
        and not any(map(_is_frame, classified))
        and not _asks_about_middle(sentences, classified)
    )

    @cache
    def has_draft() -> bool:
        """After "Write a toast", a wish such as "No puns" is about the toast."""
        return any(map(_is_request, classified)) or asks_for_work(sitting, model, embed)

    is_alone = sum(not each.text.endswith(":") for each in classified) == 1
    found: dict[str, FoundFact] = {}
    for sentence in _own_words(sentences, classified):
        if len(sentence.text) > tuning.MAX_FACT_CHARACTERS:
            continue
        clause = _without_request(sentence, model, embed)
        if not clause:
            continue
        if situation is Situation.OPENING and is_alone:
            clause = with_nothing_to_correct(clause)
        if could_correct_draft(clause) and has_draft():
            continue
        if fact := _as_fact(clause, may_instruct):
            if fact.kind == "instruction" and is_only_lead_in(fact.text, model, embed):
                fact = fact._replace(kind="fact")
            elif may_instruct and ends_in_order(clause, model, embed) and not has_draft():
                fact = fact._replace(kind="instruction")
            found.setdefault(fact.text, fact)
    return _with_traits(_join_fragments(list(found.values()), message, model, embed), model)


def _with_traits(facts: list[FoundFact], model: FactModel) -> list[FoundFact]:
    if not facts:
        return []
    traits = traits_of(model, [fact.text for fact in facts], np.array([f.vector for f in facts]))
    return [fact._replace(traits=each.to_bytes()) for fact, each in zip(facts, traits, strict=True)]


def _join_fragments(
    facts: Sequence[FoundFact], message: str, model: FactModel, embed: Embed
) -> list[FoundFact]:
    """Keeps "on tablets now" with the fact just before it, without which it says little."""
    joined = list(facts[:1])
    for fact in facts[1:]:
        before = joined[-1]
        text = f"{before.text} {fact.text}"
        if (
            before.kind == fact.kind == "fact"
            and len(text) <= tuning.MAX_JOINED_CHARACTERS
            and text in message
            and _is_fragment(fact, model)
        ):
            lasting = max(before.lasting, fact.lasting)
            joined[-1] = FoundFact(text, embed([text])[0], "fact", lasting)
        else:
            joined.append(fact)
    return joined


def _is_fragment(fact: FoundFact, model: FactModel) -> bool:
    if len(fact.text.split()) > tuning.MAX_FRAGMENT_WORDS or english.FIRST_PERSON.search(fact.text):
        return False
    [kind] = model.classify_sentences([fact.text], fact.vector[None])
    return kind.constraint < tuning.OWN_CONSTRAINT_THRESHOLD


def _is_request(sentence: Classified) -> bool:
    return sentence.kind.request + sentence.kind.frame >= tuning.LEAD_THRESHOLD


def _is_frame(sentence: Classified) -> bool:
    """Tells whether a sentence introduces a paste, a role play or a supposition."""
    text = sentence.text.replace("’", "'")
    threshold = tuning.COLON_FRAME_THRESHOLD if text.endswith(":") else tuning.FRAME_THRESHOLD
    is_likely = sentence.kind.frame >= threshold
    opens = english.FRAMING.match(text) or english.ROLE_PLAY_START.match(text)
    return is_likely or bool(opens or english.PASSES_ON.search(text))


def _own_words(sentences: Sequence[Sentence], classified: Sequence[Classified]) -> list[Classified]:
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
        is_doubtful = follows_request and is_instruction(each.text, each.kind)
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


def _follows_paste(sentence: Sentence, last: Classified) -> bool:
    """Tells whether the last sentence asks about the lines before it: "Proofread the above." """
    if sentence.line == 0 or sentence.quotes or last.text.endswith(":"):
        return False
    return _is_frame(last) and bool(english.POINTS_BACK.search(last.text))


def _asks_about_middle(sentences: Sequence[Sentence], classified: Sequence[Classified]) -> bool:
    """Tells whether a message shows some lines and then asks about them: "Is it any good?" """
    if not sentences or sentences[-1].line < 2:
        return False
    first, last = classified[0].text, classified[-1].text
    asks_back = english.QUESTION.search(last) and english.POINTS_BACK.search(last)
    return bool(asks_back and english.PRESENTS.match(first))


def _without_request(sentence: Classified, model: FactModel, embed: Embed) -> Classified | None:
    """Cuts a request off a statement. Returns None if a clause introduces a paste."""
    asks = english.QUESTION.search(sentence.text)
    cuts = split_clauses(sentence.text)
    if not asks and sentence.kind.lasting >= tuning.WHOLE_THRESHOLD:
        cuts = [cut for cut in cuts if any(map(english.REQUEST.match, cut))]

    @cache
    def read(half: str) -> Classified:
        """Embedding is the costly part, so a second half is read only if the first allows a cut."""
        return classify([half], model, embed)[0]

    def may_stay(clause: str, rest: str) -> bool:
        return not english.REQUEST.match(clause) and (
            _has_request_form(rest) or read(clause).kind.lasting > sentence.kind.lasting
        )

    def may_go(rest: str) -> bool:
        kind = read(rest).kind
        if _has_request_form(rest):
            return kind.request + kind.passing >= tuning.CUT_THRESHOLD
        return kind.request >= tuning.PLAIN_CUT_THRESHOLD

    if any(_is_frame(read(left)) for left, _ in cuts):
        return None
    if not asks and sentence.kind.instruction >= tuning.INSTRUCTION_THRESHOLD:
        return sentence
    if is_instruction(sentence.text, sentence.kind):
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
    if best.kind.lasting < tuning.KEEP_THRESHOLD:
        return sentence
    # In "a gift for my aunt, she is 80", only the request says who she is.
    endings = (kept.text for kept, _ in allowed if sentence.text.endswith(kept.text))
    needs_request = any(map(english.REFERS_BACK.match, endings))
    return sentence._replace(kind=best.kind) if needs_request else best


def _has_request_form(text: str) -> bool:
    return bool(english.REQUEST.match(text)) or text.endswith("?")


def _as_fact(clause: Classified, may_instruct: bool) -> FoundFact | None:
    text, vector, kind = clause
    is_one_word = " " not in text and text.isascii()
    if is_one_word and kind.change + kind.constraint < tuning.ONE_WORD_THRESHOLD:
        return None
    if english.REPORTED.search(text):
        return None
    if is_instruction(text, kind):
        return FoundFact(text, vector, "instruction", kind.lasting) if may_instruct else None
    if kind.lasting >= tuning.KEEP_THRESHOLD:
        return FoundFact(text, vector, "fact", kind.lasting)
    return None
