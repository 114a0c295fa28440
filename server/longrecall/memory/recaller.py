"""One recall: read the session, summarise, find, pack, and render."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from longrecall.context import assembler
from longrecall.context.assembler import Prompt
from longrecall.context.block import pack
from longrecall.context.exchanges import exchanges_of
from longrecall.context.plan import Plan, plan_of
from longrecall.context.shown import Shown, show, tokens_of
from longrecall.log import Log, messages, sessions
from longrecall.log.users import UserRow
from longrecall.memory.finder import Finder
from longrecall.memory.scribe import Scribe
from longrecall.memory.summariser import Series, Shelf, last_fold, summarise
from longrecall.messages import INSTRUCTING_ROLES, Entry, Message, SortKey
from longrecall.requests import RecallRequest
from longrecall.results import Recall

CONTEXT_MESSAGES = 4
"""How much of the conversation's end a query is read against."""

_LEAST_BLOCK_TOKENS = 16
_TOKENS_A_HIT = 50


@dataclass(frozen=True)
class Terms:
    """What a recall is given by its caller and not by its request."""

    may_summarise: bool = True
    """Whether it may spend the LLM account on a summary."""
    reserved: int = 0
    instructions: Sequence[Message] = ()
    before: SortKey = messages.END
    """The session is read as if it ended here, and `rejected` are the messages from here on."""
    rejected: Collection[str] = ()


class Assembled(NamedTuple):
    recall: Recall
    prompt: Prompt
    history_version: int


class Recaller:
    def __init__(self, log: Log, finder: Finder, scribe: Scribe | None) -> None:
        self._log = log
        self._finder = finder
        self._scribe = scribe

    def recall(self, owner: UserRow, request: RecallRequest, terms: Terms) -> Assembled:
        plan, session, shelf = plan_of(request), request.session or "", None
        with self._log.read() as db:
            state = sessions.state(db, owner, session) if session else None
            history = _history(db, owner, session, plan, terms.before) if state else iter(())
            history, ending = itertools.tee(history)
            pinned = _pinned(db, owner, request, terms) if state else _given(request, terms) or []
            exchanges = exchanges_of(history, request.image_tokens)
            prompt, older = assembler.begin(plan, pinned, exchanges, terms.reserved)
            if state and plan.summarises:
                series = Series(plan.summary_budget, "tool" in request.roles)
                shelf = Shelf.read(db, owner, session, state.history_version, series)
                prompt = assembler.with_window_after(prompt, older, last_fold(shelf, plan))
                may_order = terms.may_summarise and self._scribe is not None
                summary = summarise(db, shelf, plan, prompt.start or terms.before, may_order)
                prompt = assembler.with_summary(prompt, summary)
            else:
                prompt = assembler.with_window(prompt, older)
            query, recent = _asked(request, prompt, ending)
        if shelf and shelf.new:
            shelf.save(self._log)
            if self._scribe:
                self._scribe.wake()
        prompt, confidence = self._with_passages(owner, request, prompt, query, recent, terms)
        recall = _rendered(prompt, state.current if state else 0, confidence, owner.pending)
        return Assembled(recall, prompt, state.history_version if state else 0)

    def _with_passages(
        self,
        owner: UserRow,
        request: RecallRequest,
        prompt: Prompt,
        query: str,
        recent: Sequence[Message],
        terms: Terms,
    ) -> tuple[Prompt, float]:
        room, top_k = prompt.room_to_recall, prompt.plan.top_k
        if room < _LEAST_BLOCK_TOKENS or not owner.passages or not query.strip():
            return assembler.with_block(prompt, prompt.block), 0.0
        wanted, shown = min(top_k or room, room // _TOKENS_A_HIT), {*prompt.ids, *terms.rejected}
        ranking = self._finder.find(
            owner, query, request, wanted=wanted, recent=recent, shown=shown
        )
        finds, zone = ranking.relevant(request.explain), ZoneInfo(request.timezone)
        block = pack(finds, budget=room, top_k=top_k, now=request.now, zone=zone)
        return assembler.with_block(prompt, block), ranking.confidence


def _history(
    db: Connection, owner: UserRow, session: str, plan: Plan, before: SortKey
) -> Iterator[Entry]:
    expected = min(max(plan.fold_at or plan.recent, CONTEXT_MESSAGES) + plan.summarises, 32)
    entries = messages.newest_first(db, owner, session, before, expected=expected)
    return (entry for entry in entries if entry.message.role not in INSTRUCTING_ROLES)


def _given(request: RecallRequest, terms: Terms) -> list[Shown] | None:
    if request.system is not None:
        return [Shown({"role": "system", "content": request.system})] if request.system else []
    return [show(message) for message in terms.instructions] or None


def _pinned(db: Connection, owner: UserRow, request: RecallRequest, terms: Terms) -> list[Shown]:
    if (given := _given(request, terms)) is not None:
        return given
    stored = messages.instructions(db, owner, str(request.session), terms.before)
    return [show(entry.message) for entry in stored]


def _asked(
    request: RecallRequest, prompt: Prompt, newest_first: Iterator[Entry]
) -> tuple[str, list[Message]]:
    """The query, and the end of the conversation that it was asked in."""
    if not prompt.plan.recall_budget:
        return "", []
    ending, earlier = itertools.tee(entry.message for entry in newest_first)
    recent: list[Message] = list(itertools.islice(ending, CONTEXT_MESSAGES))
    texts = (message.text for message in earlier if message.role == "user" and message.text)
    return next(texts, "") if request.query is None else request.query, recent[::-1]


def _rendered(prompt: Prompt, current: int, confidence: float, pending: int) -> Recall:
    ahead, after = prompt.around_block()
    block, recent = prompt.block, prompt.ids
    context = block.text if block.hits else ""
    between = [{"role": "user", "content": context}] if context else []
    return Recall(
        messages=[*(each.chat for each in ahead), *between, *(each.chat for each in after)],
        tokens=prompt.tokens,
        budget=prompt.plan.budget,
        prefix_tokens=tokens_of(ahead),
        context=context,
        recalled=block.hits,
        recent=recent,
        cut=[id for message in prompt.turns if message.cut for id in message.ids],
        summary=prompt.summary or None,
        omitted=max(current - len(recent) - sum(len(each.ids) for each in prompt.pinned), 0),
        confidence=confidence,
        pending=pending,
    )
