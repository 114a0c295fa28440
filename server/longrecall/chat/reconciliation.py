"""Lines up the messages that a chat client sent with those of a stored session.

A client may send its whole history, a window of it, or only what is new. It may leave out tool
exchanges, and it keeps sending messages that have been deleted here.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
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
    found: Mapping[int, MessageRef] = {}
    """Those of them that the session holds, by their number in the request."""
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
            return Alignment(overlap, dict(enumerate(stored[-overlap:])))
    return None if history else Alignment()


def align(
    sent: Sequence[Said], stored: Sequence[MessageRef], passed: Collection[int], *, skips: bool
) -> Alignment:
    """Aligns any other request. `passed` are hashes that it holds and the session lacks.

    With `skips`, the two may differ in the middle and then agree again.
    """
    places: dict[int, list[int]] = defaultdict(list)
    pairs: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for at, ref in enumerate(stored):
        places[ref.content_hash].append(at)
        pairs[tuple(each.content_hash for each in stored[at : at + 2])].append(at)
    held = [n for n, said in enumerate(sent) if said.content_hash in places]
    if not held:
        return Alignment()
    # The first that matches may only look like a stored one, as an example or a deleted one can.
    firsts = {held[0], next((n for n in held if sent[n].content_hash not in passed), held[0])}
    starts = {
        (n, at)
        for n in firsts
        for each in [places[sent[n].content_hash]]
        for at in (each[0], *each[-_STARTS_TRIED:])
    }
    openers = [n for n in held if sent[n].content_hash == stored[0].content_hash]
    starts |= {(n, 0) for n in openers[-_STARTS_TRIED:]}
    # Of equally good starts the latest is taken, which rejects the least.
    found = max(
        (_follow(sent, n, stored, at, pairs, passed, skips) for n, at in sorted(starts)),
        key=lambda found: (len(found) > 1, max(found), len(found), found[max(found)]),
    )
    known, end = max(found) + 1, found[max(found)] + 1
    if len(found) < 2:
        # One message proves little: people say "yes" again and again.
        opens = all(said.content_hash in passed for said in sent[: known - 1])
        answered_anew = end == 1 and known < len(sent) and sent[known].role == "assistant"
        retried = end == len(stored) and known == len(sent)
        # A deleted message beside it is a second match, if it is at either end of the session.
        beside = (*sent[: known - 1][-1:], *sent[known:-1][:1])
        paired = end in (1, len(stored)) and any(said.content_hash in passed for said in beside)
        if not (retried or paired or (opens and (end == len(stored) or answered_anew))):
            return Alignment()
    return Alignment(known, {n: stored[at] for n, at in found.items()}, stored[end:])


def _follow(
    sent: Sequence[Said],
    number: int,
    stored: Sequence[MessageRef],
    at: int,
    pairs: dict[tuple[int, ...], list[int]],
    passed: Collection[int],
    skips: bool,
) -> dict[int, int]:
    """Returns where each message stands in the session, as far as the two agree."""
    found = {}
    while number < len(sent) and at < len(stored):
        said = sent[number]
        if said.content_hash == stored[at].content_hash:
            found[number] = at
            number, at = number + 1, at + 1
        elif said.content_hash in passed:
            number += 1
        elif said.role != "tool" and not said.calls_tools and _is_tool_use(stored, at):
            at += 1
        else:
            later = pairs.get(tuple(each.content_hash for each in sent[number : number + 2]), [])
            if (index := bisect_right(later, at)) < len(later):
                at = later[index]
            elif skips:
                # A reply in the place of another is that one, as the client has changed it.
                number, at = number + 1, at + (said.role == stored[at].role == "assistant")
            else:
                break
    return found


def _is_tool_use(stored: Sequence[MessageRef], at: int) -> bool:
    return any(ref.role == "tool" for ref in stored[at : at + 2])


def _joined(messages: Sequence[Said | MessageRef]) -> bytes:
    return b"".join(message.content_hash.to_bytes(8) for message in messages)
