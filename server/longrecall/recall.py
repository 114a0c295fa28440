"""A recall, step by step: load, plan, retrieve, rank, pack, render."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from longrecall.formats import convert
from longrecall.jobs.cutter import Cutter
from longrecall.jobs.embedder import Embedder
from longrecall.jobs.priority import PriorityGate
from longrecall.log import Log, messages, sessions
from longrecall.log.sessions import SessionState
from longrecall.log.users import UserRow
from longrecall.messages import INSTRUCTING_ROLES, Format, Message, SortKey
from longrecall.prompt import budget
from longrecall.prompt.block import Block
from longrecall.prompt.budget import Prompt
from longrecall.prompt.groups import MessageGroup, groups_of
from longrecall.prompt.memory import Room, pack_memory
from longrecall.prompt.message import FRAMING_TOKENS, PromptMessage, show, tokens_of
from longrecall.prompt.strategies import StrategyConfig, strategy_config
from longrecall.ranking.ranker import ScoredPassage
from longrecall.ranking.weights import WEIGHTS
from longrecall.requests import RecallRequest, SearchRequest
from longrecall.results import Hit, Recall
from longrecall.retrieval.facts import FactRetriever
from longrecall.retrieval.retriever import RECENT_MESSAGES, Retriever
from longrecall.summaries.summariser import Summariser

_MIN_BLOCK_TOKENS = 16


@dataclass(frozen=True)
class RecallContext:
    """What the calling code, rather than the request, says about a recall."""

    may_summarise: bool = True
    """Whether it may spend the LLM account on a summary."""
    reserved: int = 0
    """Tokens of the budget that tool definitions take."""
    instructions: Sequence[Message] = ()
    """System and developer messages to pin in place of the session's own."""
    before: SortKey = messages.END
    """The session is read as if it ended here."""
    rejected: Collection[str] = ()
    """The ids of messages that are neither shown nor recalled."""
    sent: Sequence[tuple[SortKey, Message]] = ()
    """A chat client's messages, stored or not, which follow what is read of the session."""
    elastic: bool = False
    """Whether the system prompt, tool definitions and newest turn come on top of the budget."""
    block: Block | None = None
    """What was recalled earlier in this turn. It is used again if it fits."""


class LoadedSession(NamedTuple):
    state: SessionState
    pinned: list[PromptMessage]
    groups: list[MessageGroup]
    """As many of its messages as a prompt could hold, newest first."""
    recent: list[Message]
    """Its last few messages, oldest first."""
    question: str
    """Its newest user text."""


class Recalled(NamedTuple):
    recall: Recall
    prompt: Prompt
    history_version: int


@dataclass(frozen=True)
class Recaller:
    log: Log
    retriever: Retriever
    facts: FactRetriever
    summariser: Summariser
    cutter: Cutter
    embedder: Embedder
    priority: PriorityGate

    def recall(self, user: UserRow, request: RecallRequest, context: RecallContext) -> Recalled:
        config = strategy_config(request, elastic=context.elastic)
        session = self._load(user, request, config, context)
        prompt = self._plan(user, request, config, session, context)

        block, confidence = prompt.block, 0.0
        if prompt.room_to_recall >= _MIN_BLOCK_TOKENS and block is not context.block:
            user = self._caught_up(user, request.session)
            with self.priority.urgent():
                block, confidence = self._remember(user, request, session, prompt, context)
        prompt = budget.with_block(prompt, block)
        recall = _render(prompt, request.format, session.state.current, confidence, user.pending)
        return Recalled(recall, prompt, session.state.history_version)

    def search(self, user: UserRow, request: SearchRequest) -> list[Hit]:
        user, recent = self._caught_up(user, request.session), []
        with self.priority.urgent():
            if request.session:
                with self.log.read() as db:
                    newest = messages.newest_first(db, user, request.session)
                    recent = [entry.message for entry in itertools.islice(newest, RECENT_MESSAGES)]
            parsed = self.retriever.parse(user, request.query, request, recent[::-1])
            parsed = self.facts.choose(user, parsed).told_to(parsed)
            candidates = self.retriever.retrieve(user, parsed, request.top_k)
            ranking = self.retriever.rank(user, candidates, parsed.filter)
            hits = ranking.best(request.top_k, request.explain)
            self.retriever.fill_in(user, hits)
            return hits

    def _caught_up(self, user: UserRow, session: str | None) -> UserRow:
        """Waits until a large write is cut into passages, and briefly for a small one's vectors."""
        return self.embedder.wait_for_latest(self.cutter.make_searchable(user), session)

    def _remember(
        self,
        user: UserRow,
        request: RecallRequest,
        session: LoadedSession,
        prompt: Prompt,
        context: RecallContext,
    ) -> tuple[Block, float]:
        """Retrieves, ranks and packs. Returns the block, and the confidence in its passages."""
        config, total = prompt.config, prompt.room_to_recall
        text = session.question if request.query is None else request.query
        shown = {*prompt.ids, *context.rejected}
        parsed = self.retriever.parse(user, text, request, session.recent)

        fact_tokens = min(config.fact_budget, total)
        choice = self.facts.choose(user, parsed, fact_tokens, shown)
        ranked: Iterable[ScoredPassage] = ()
        room, confidence = min(config.recall_budget - FRAMING_TOKENS, total), 0.0
        if room > 0 and text.strip() and user.passages:
            wanted = min(config.top_k or room, room // WEIGHTS.retrieval["tokens_per_hit"])
            candidates = self.retriever.retrieve(user, choice.told_to(parsed), wanted, shown)
            ranking = self.retriever.rank(user, candidates, parsed.filter, shown)
            confidence = ranking.confidence
            ranked = ranking.relevant(request.explain, choice.need.passage_tokens(confidence))
            ranked = choice.with_newer(ranked, parsed.query, confidence)

        # With no room for passages, facts are all that a recall can show.
        relevant = int(choice.need.fact_share * total) if room > 0 else total
        groups = choice.worth_showing(confidence) if room > 0 else choice.groups
        shares = Room(total, fact_tokens, min(relevant, fact_tokens), room, config.top_k)
        zone = ZoneInfo(request.timezone)
        block = pack_memory(
            groups, ranked, shares, for_task=choice.need.for_task, now=request.now, zone=zone
        )
        self.retriever.fill_in(user, block.hits)
        return block, confidence

    def _load(
        self, user: UserRow, request: RecallRequest, config: StrategyConfig, context: RecallContext
    ) -> LoadedSession:
        given = _given_instructions(request, context)
        if request.session:
            with self.priority.urgent(), self.log.read() as db:
                if state := sessions.state(db, user, request.session):
                    return _read_session(db, user, request, config, context, state, given)
        state = SessionState(0, 0, 0, None)
        return _loaded(state, given or [], reversed(context.sent), request, config)

    def _plan(
        self,
        user: UserRow,
        request: RecallRequest,
        config: StrategyConfig,
        session: LoadedSession,
        context: RecallContext,
    ) -> Prompt:
        """Fills the prompt with all but the recalled passages, and leaves room for those."""
        prompt = budget.begin(
            config, session.pinned, session.groups, context.reserved, context.block
        )
        if not (config.summarises and session.state.current):
            return budget.with_window(prompt)
        version = session.state.history_version
        with self.summariser.cached(user, request, config, version) as cache:
            fold = cache.last_fold()
            prompt = budget.with_window_after(prompt, fold.sort_key if fold else None)
            end = prompt.start or context.before
            summary = self.summariser.summarise(
                cache, end, may_use_model=context.may_summarise, stable=config.layout == "cache"
            )
        return budget.with_summary(prompt, summary.text(budget.room_for_summary(prompt)))


def _given_instructions(
    request: RecallRequest, context: RecallContext
) -> list[PromptMessage] | None:
    """Returns None if the session's own system prompt is to be used."""
    if request.system is None:
        return [show([message], request.format) for message in context.instructions] or None
    return [PromptMessage({"role": "system", "content": request.system})] if request.system else []


def _read_session(
    db: Connection,
    user: UserRow,
    request: RecallRequest,
    config: StrategyConfig,
    context: RecallContext,
    state: SessionState,
    pinned: list[PromptMessage] | None,
) -> LoadedSession:
    session, before = str(request.session), context.before
    if pinned is None:
        stored_prompt = messages.instructions(db, user, session, before)
        pinned = [show([each.message], request.format) for each in stored_prompt]
    # This only sets the size of the first page that is read.
    expected = min(max(config.fold_at or config.recent, RECENT_MESSAGES) + 1, 64)
    entries = messages.newest_first(db, user, session, before, expected=expected)
    stored = (entry for entry in entries if entry.message.id not in context.rejected)
    return _loaded(state, pinned, itertools.chain(reversed(context.sent), stored), request, config)


def _loaded(
    state: SessionState,
    pinned: list[PromptMessage],
    newest_first: Iterable[tuple[SortKey, Message]],
    request: RecallRequest,
    config: StrategyConfig,
) -> LoadedSession:
    turns = (entry for entry in newest_first if entry[1].role not in INSTRUCTING_ROLES)
    # The three readers share the pages, which are fetched only as far as one of them goes.
    for_groups, for_recent, for_question = itertools.tee(turns, 3)
    groups = budget.enough_groups(
        config, groups_of(for_groups, request.image_tokens, request.format)
    )
    recent = [message for _, message in itertools.islice(for_recent, RECENT_MESSAGES)]
    asked = (m.own_text or m.text for _, m in for_question if m.role == "user")
    return LoadedSession(state, pinned, groups, recent[::-1], next(filter(None, asked), ""))


def _render(
    prompt: Prompt, format: Format, current: int, confidence: float, pending: int
) -> Recall:
    (shown, ahead), block, recent = prompt.rendered(), prompt.block, prompt.ids
    written = convert.written([each.chat for each in shown], format)
    return Recall(
        messages=written.messages,
        system=written.system,
        tokens=prompt.reserved + tokens_of(shown),
        budget=prompt.config.budget,
        prefix_tokens=tokens_of(shown[:ahead]),
        context=block.text,
        facts=list(block.facts),
        recalled=block.hits,
        recent=recent,
        cut=[id for message in prompt.turns if message.cut for id in message.ids],
        summary=prompt.summary or None,
        omitted=max(current - len(recent) - sum(len(each.ids) for each in prompt.pinned), 0),
        confidence=confidence,
        pending=pending,
    )
