"""Lines up the messages that a chat client sent with those of a stored session.

A client may send its whole history, a window of it, or only what is new. It may leave out tool
exchanges, and it keeps sending messages that have been deleted here.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from longrecall.log.refs import MessageRef
from longrecall.messages import Role

_STARTS_TRIED = 8


class Said(NamedTuple):
    role: Role
    content_hash: int
    calls_tools: bool = False


class Alignment(NamedTuple):
    known: int = 0
    """How many of the sent messages, from the first, bring nothing new."""
    matched: int = 0
    """How many of those were found in the session."""
    rejected: Sequence[MessageRef] = ()
    """The end of the session, which the request departs from."""


def continuation(sent: Sequence[Said], stored: Sequence[MessageRef]) -> Alignment | None:
    """Aligns a request that starts as the session ends, and holds no further reply.

    This needs no more of the session than the request is long.
    """
    history = max((n + 1 for n, said in enumerate(sent) if said.role == "assistant"), default=0)
    content_hashes, ending = _joined(sent), _joined(stored[-len(sent) :])
    for overlap in range(min(len(sent), len(stored)), max(history, 1) - 1, -1):
        if sent[overlap - 1].content_hash == stored[-1].content_hash and ending.endswith(
            content_hashes[: 8 * overlap]
        ):
            return Alignment(overlap, overlap)
    return None if history else Alignment()


def align(sent: Sequence[Said], stored: Sequence[MessageRef], passed: Collection[int]) -> Alignment:
    """Aligns any other request. `passed` are hashes that it holds and the session lacks."""
    places: dict[int, list[int]] = defaultdict(list)
    pairs: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for at, ref in enumerate(stored):
        places[ref.content_hash].append(at)
        pairs[tuple(each.content_hash for each in stored[at : at + 2])].append(at)
    first = next((n for n, said in enumerate(sent) if said.content_hash in places), None)
    if first is None:
        return Alignment()
    starts = places[sent[first].content_hash]
    # Of equally good starts the latest is taken, which rejects the least.
    known, matched, end = max(
        _follow(sent, first, stored, at, pairs, passed)
        for at in {starts[0], *starts[-_STARTS_TRIED:]}
    )
    if matched < 2:
        # One message proves little: people say "yes" again and again.
        opens = all(said.content_hash in passed for said in sent[:first])
        answered_anew = end == 1 and known < len(sent) and sent[known].role == "assistant"
        if not (opens and (end == len(stored) or answered_anew)):
            return Alignment()
    return Alignment(known, matched, stored[end:])


def _follow(
    sent: Sequence[Said],
    number: int,
    stored: Sequence[MessageRef],
    at: int,
    pairs: dict[tuple[int, ...], list[int]],
    passed: Collection[int],
) -> tuple[int, int, int]:
    """Returns where the agreement ends in the request, its length, and its end in the session."""
    known = matched = end = 0
    while number < len(sent) and at < len(stored):
        said = sent[number]
        if said.content_hash == stored[at].content_hash:
            known, matched, end = (number := number + 1), matched + 1, (at := at + 1)
        elif said.content_hash in passed:
            number += 1
        elif said.role != "tool" and not said.calls_tools and _is_tool_use(stored, at):
            at += 1
        else:
            later = pairs.get(tuple(each.content_hash for each in sent[number : number + 2]), [])
            if number + 1 == len(sent) or (index := bisect_right(later, at)) == len(later):
                break
            at = later[index]
    return known, matched, end


def _is_tool_use(stored: Sequence[MessageRef], at: int) -> bool:
    return any(ref.role == "tool" for ref in stored[at : at + 2])


def _joined(messages: Sequence[Said | MessageRef]) -> bytes:
    return b"".join(message.content_hash.to_bytes(8) for message in messages)
