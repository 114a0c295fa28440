"""Tells a standing instruction from a one-off wish, and from a description of the user."""

from collections.abc import Sequence

from longrecall.facts import tuning
from longrecall.facts.classified import Classified, Embed, classify
from longrecall.facts.model import FactModel, SentenceKind
from longrecall.text.english import facts as english


def is_instruction(text: str, kind: SentenceKind) -> bool:
    """Checks the form of a sentence as well, because a false instruction goes into every prompt."""
    text = text.replace("’", "'")
    if english.QUESTION.search(text) and not english.POLITE_ORDER.match(text):
        return False
    if english.NARRATES.match(text):
        return False
    if _describes(text):
        has_wish = english.PREFERS.match(text) or english.BEFORE_REASON.match(text)
        return bool(has_wish) and kind.instruction >= tuning.DESCRIBING_INSTRUCTION_THRESHOLD
    if english.STANDING.search(text):
        return kind.instruction >= tuning.INSTRUCTION_THRESHOLD
    if english.THIS_TIME.search(text):
        return False
    if _is_long(text):
        return kind.instruction >= tuning.LONG_INSTRUCTION_THRESHOLD
    return kind.instruction >= tuning.PLAIN_INSTRUCTION_THRESHOLD


def is_only_lead_in(text: str, model: FactModel, embed: Embed) -> bool:
    """Tells "By the way, I like maps" from an order with its reason: "No maps, I'm blind"."""
    text = text.replace("’", "'")
    if not (_describes(text) and (order := english.BEFORE_REASON.match(text))):
        return False
    return classify([order[0]], model, embed)[0].kind.instruction < tuning.BEFORE_REASON_THRESHOLD


def ends_in_order(clause: Classified, model: FactModel, embed: Embed) -> bool:
    """Finds the order in "I'm blind, so no maps", which as a whole reads like a fact."""
    text = clause.text.replace("’", "'")
    if clause.kind.instruction < tuning.WITH_REASON_THRESHOLD or english.QUESTION.search(text):
        return False
    if _is_long(text) or not (_describes(text) and (after := english.AFTER_REASON.search(text))):
        return False
    [order] = classify([after["order"]], model, embed)
    return order.kind.instruction >= tuning.AFTER_REASON_THRESHOLD


def asks_for_work(sitting: Sequence[str], model: FactModel, embed: Embed) -> bool:
    """Tells whether one of these messages asked for something to be made, or to be changed."""
    turns = (model.classify_turn(text, embed([text])[0]) for text in sitting)
    return any(turn.task >= tuning.DRAFT_THRESHOLD for turn in turns)


def could_correct_draft(clause: Classified) -> bool:
    """Tells whether it is a wish with nothing in it that reaches beyond the work at hand."""
    text, _, kind = clause
    return kind.instruction > kind.lasting / 2 and not english.BEYOND_DRAFT.search(text)


def with_nothing_to_correct(clause: Classified) -> Classified:
    """Makes a wish likelier to be a standing one, since no answer came before it."""
    kind = clause.kind
    odds = kind._replace(request=kind.request * tuning.OPENING_REQUEST_ODDS)
    likelier = SentenceKind(*(each / sum(odds) for each in odds))
    return clause._replace(kind=likelier) if is_instruction(clause.text, likelier) else clause


def _is_long(text: str) -> bool:
    return len(text.split()) > tuning.MAX_PLAIN_WISH_WORDS


def _describes(text: str) -> bool:
    return bool(english.DESCRIBES.search(text)) and not english.ADDRESSES.search(text)
