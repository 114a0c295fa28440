"""Tells from a session's earlier messages how the next one is to be read."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from longrecall.facts import tuning
from longrecall.text.english import facts as english


class Situation(Enum):
    ORDINARY = auto()
    OPENING = auto()
    """There is no answer that a wish could correct."""
    ROLE_PLAY = auto()
    """The user speaks as somebody else."""
    PASTE = auto()
    """The message is the text that the request before it lacked."""


class EarlierMessage(NamedTuple):
    text: str
    seconds_before: float


def situation_of(message: str, earlier: Sequence[EarlierMessage], reply: str = "") -> Situation:
    """Takes the user's earlier messages newest first, and the assistant's that comes just before.

    It uses only patterns, so nothing is embedded.
    """
    cues = [_cue(each.text) for each in earlier]
    if _in_role_play(_cue(message), cues):
        return Situation.ROLE_PLAY
    if not earlier or earlier[0].seconds_before > tuning.MAX_FOLLOW_UP_SECONDS:
        return Situation.OPENING
    if english.AWAITS_TEXT.match(cues[0]) or _invites_paste(reply):
        return Situation.PASTE
    only_acknowledges = 0 < len(reply) <= tuning.MAX_ACKNOWLEDGEMENT_CHARACTERS
    return Situation.OPENING if only_acknowledges else Situation.ORDINARY


def sitting_of(earlier: Sequence[EarlierMessage]) -> list[str]:
    """Returns the earlier messages that lead up to this one with no long pause, newest first."""
    texts, later = [], 0.0
    for text, seconds_before in earlier[: tuning.MAX_DRAFT_MESSAGES]:
        if seconds_before - later > tuning.MAX_FOLLOW_UP_SECONDS:
            break
        texts.append(_cue(text))
        later = seconds_before
    return list(filter(None, texts))


def _invites_paste(reply: str) -> bool:
    if len(reply) > tuning.MAX_INVITATION_CHARACTERS:
        return False
    invitation = english.INVITES_PASTE.search(reply)
    return bool(invitation and not english.CONDITION.search(reply, 0, invitation.end()))


def _in_role_play(message: str, earlier: Sequence[str]) -> bool:
    for at, text in enumerate(earlier):
        if english.ROLE_PLAY_START.search(text):
            return not any(map(english.ROLE_PLAY_END.search, [message, *earlier[:at]]))
    return False


def _cue(text: str) -> str:
    return text[: tuning.MAX_CUE_CHARACTERS].strip().replace("’", "'")
