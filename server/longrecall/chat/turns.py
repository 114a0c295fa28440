"""A turn of chat: recall a prompt, store what is new, and store the model's reply."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from longrecall.chat.additions import Addition, Habit, addition_of
from longrecall.chat.blocks import BlockCache, facts_in, is_intact
from longrecall.chat.chains import Chain, Chains, Link, not_found
from longrecall.chat.prompts import Plan, is_clients_own, plan_of
from longrecall.chat.references import resolved
from longrecall.chat.resending import ResentSessions
from longrecall.errors import Conflict, InvalidInput
from longrecall.fields import moment_at
from longrecall.formats.calls import parts_of
from longrecall.log import Log, messages, refs, sessions, tombstones, users
from longrecall.log.users import UserRow
from longrecall.messages import Message, SortKey
from longrecall.recall import Recalled, Recaller
from longrecall.requests import ModelRequest, NextMessage
from longrecall.results import Recall, Reply
from longrecall.store.locks import UserLocks
from longrecall.text.tokens import count_tokens
from longrecall.write import Writer

_MAX_FOLLOWING = 32


@dataclass(frozen=True)
class Turn:
    """A question, and the request that asks the model."""

    user: UserRow
    addition: Addition
    recalled: Recalled
    body: dict[str, Any]
    verbatim: bool
    """Whether the body has the client's messages as they came, the block aside."""
    stores: bool
    earlier: int
    """How many stored messages precede the request's, if the prompt draws on those."""
    link: Link
    """What a later request needs, if it names this turn's response."""
    under_way: ExitStack = field(default_factory=ExitStack)
    """Until it is closed, other turns neither see the question nor count as edits of it."""

    @property
    def recall(self) -> Recall:
        return self.recalled.recall

    @property
    def stored_ids(self) -> list[str]:
        """The ids of the stored messages that the model is shown as turns."""
        return [id for id in self.recall.recent if id not in self.addition.unstored]

    @property
    def losses(self) -> tuple[int, int]:
        """How many messages, the client's or the session's, were left out, and how many cut."""
        sent = {message.id for _, message in self.addition.sent}
        shown = set(self.recall.recent)
        omitted = max(self.earlier - len(shown - sent), 0)
        return (
            (omitted, 0) if self.verbatim else (omitted + len(sent - shown), len(self.recall.cut))
        )

    def reply(self, message: Message, id: str | None) -> Reply:
        recall = self.recall
        return Reply(reply=message.raw_text, tokens=recall.tokens, id=id, recalled=recall.recalled)


@dataclass(frozen=True)
class Chat:
    _log: Log
    _writer: Writer
    _recaller: Recaller
    _user_row: Callable[[str], UserRow]
    _defaults: Mapping[str, Any]
    _lock: UserLocks = field(default_factory=UserLocks)
    _blocks: BlockCache = field(default_factory=BlockCache)
    _resent: ResentSessions = field(default_factory=ResentSessions)
    _chains: Chains = field(default_factory=Chains)
    _waiting: dict[str, str] = field(default_factory=dict)
    """The id of each question that the model is answering, with its user."""

    def begin(self, user_id: str, session: str | None, request: ModelRequest) -> Turn:
        with self._lock(user_id):
            return self._begin(self._user_row(user_id), session, request)

    def finish(self, turn: Turn, reply: Message) -> str | None:
        with turn.under_way, self._lock(turn.user.id):
            id = (
                self._keep(turn, _continuing(turn.addition.prefill, reply)) if turn.stores else None
            )
            if reply.id:
                self._chains.add(turn.user, reply.id, turn.link._replace(reply=id))
            return id

    def _keep(self, turn: Turn, reply: Message) -> str | None:
        with suppress(Conflict):
            return self._store(turn, reply)
        # The client has it, and will send it again as history.
        with self._log.write(turn.user.id) as db:
            if user := users.numbered(db, turn.user.number):
                said, session = user.hash(reply.content_hash), user.hash(turn.addition.session)
                tombstones.add(db, user, [(said ^ session, said, session)])
        return None

    def _begin(self, user: UserRow, session: str | None, request: ModelRequest) -> Turn:
        options = {**self._defaults, **(request.longrecall.given() if request.longrecall else {})}
        options["format"] = request.format
        stores, backfill = options.pop("store", True), options.pop("backfill", False)
        session, follows = session or options.get("session"), request.follows
        waiting = [id for id, asker in self._waiting.copy().items() if asker == user.id]
        habit = self._habit(user, session, request)
        with self._log.read() as db:
            deletions = tombstones.checksum(db, user)
            chain = self._chains.find(db, user, session, follows) if follows else Chain()
            session = session or chain.session
            sent, as_given = resolved(db, user, session, request.said())
            sent = chain.ahead_of(sent) if follows else sent
            try:
                addition = addition_of(
                    db, user, session, sent, backfill=backfill, waiting=waiting, habit=habit
                )
            except ValueError as error:
                raise InvalidInput(f"messages: one {error}. Nothing was stored.") from None

        stores &= not addition.withheld
        reserved = sum(map(count_tokens, request.definitions()))
        plan = plan_of(options, sent, addition, reserved, waiting, chained=bool(follows))
        setting = deletions, addition.session if stores else session
        recalled = self._recall(user, plan, (*setting, repr(options | {"now": None})))
        if not set(recalled.recall.recent) - addition.unstored:
            # The results of calls that were never stored are known to the model's server alone.
            if chain.logged or not sent:
                raise InvalidInput("messages: there is nothing to answer. Add a user message.")
            stores = False
        verbatim = plan.only_adds and is_clients_own(recalled.prompt, sent, addition)
        if verbatim := verbatim and as_given and chain.intact:
            body = request.body_adding(recalled.recall.context, last=plan.lookup.layout == "cache")
        elif chain.logged:
            body = request.body_with(recalled.recall)
        else:
            raise not_found("was not stored here, so it can neither be shortened nor cleaned")

        earlier = self._earlier(user, addition.session, plan)
        if stores and addition.resent:
            self._resent.add(user, addition.session)
        if stores and addition.new:
            self._add(user, addition)
            user = self._user_row(user.id)
            addition = addition._replace(rejected=())
        facts = facts_in(recalled.prompt.block).union(chain.facts if verbatim else ())
        link = Link(user.number, addition.session, None, deletions, facts, stores and chain.logged)
        turn = Turn(user, addition, recalled, body, verbatim, stores, earlier, link)
        for message in addition.new[-1:] if stores else ():
            if message.role == "user" and message.id:
                self._waiting[message.id] = user.id
                turn.under_way.callback(self._waiting.pop, message.id, None)
        return turn

    def _habit(self, user: UserRow, session: str | None, request: ModelRequest) -> Habit:
        if isinstance(request, NextMessage):
            return "sends only what is new"
        return "resends" if session and self._resent.holds(user, session) else "unknown"

    def _earlier(self, user: UserRow, session: str, plan: Plan) -> int:
        """Counts the stored messages that a prompt with no limit would put before the request's."""
        if (end := plan.context.before) == messages.START:
            return 0
        with self._log.read() as db:
            passed = messages.rows_by_id(db, user, list(plan.context.rejected)).values()
            own = (row for row in passed if row.session_hash == user.hash(session))
            unseen = sum(SortKey(row.sort_time, row.sequence) < end for row in own)
            return refs.count_before(db, user, session, end) - unseen

    def _recall(self, user: UserRow, plan: Plan, setting: Hashable) -> Recalled:
        """After a tool call it uses the question's block again, unless something in it is gone."""
        sent = [message for _, message in plan.context.sent]
        asked = next((m.content_hash for m in reversed(sent) if m.role == "user"), None)
        block = (
            self._blocks.get(user, (setting, asked)) if sent and sent[-1].role == "tool" else None
        )
        if block:
            with self._log.read() as db:
                block = block if is_intact(db, user, block) else None
        recalled = self._recaller.recall(user, plan.lookup, replace(plan.context, block=block))
        # A client that sends only what is new will not repeat the question.
        for question in asked, None:
            self._blocks.put(user, (setting, question), recalled.prompt.block)
        return recalled

    def _add(self, user: UserRow, addition: Addition) -> None:
        replaces = addition.rejected[0].id if addition.rejected else None
        self._writer.add(
            user,
            addition.session,
            addition.new,
            replaces=replaces,
            hides_to=addition.hides_to,
            restore=True,
        )

    def _store(self, turn: Turn, reply: Message) -> str | None:
        """Puts the reply directly after its question, unless that has been answered meanwhile."""
        user, session, asked = turn.user, turn.addition.session, turn.stored_ids[-1]
        outdated = [ref.id for ref in turn.addition.rejected]
        with self._log.read() as db:
            rows = messages.rows_by_id(db, user, [asked, *outdated, reply.id or asked])
            if not (row := rows.get(asked)):
                raise Conflict("The question was deleted meanwhile.")
            place = SortKey(row.sort_time, row.sequence)
            later = [e.message for e in messages.after(db, user, session, place, _MAX_FOLLOWING)]
        following = next((m for m in later if m.current and m.id not in outdated), None)
        fields: dict[str, object] = {}
        # The answer to regenerate has stayed until now, when there is another.
        replaces = next((id for id in outdated if id in rows), None)
        if row.superseded:
            fields, replaces = (
                {"superseded": True, "findable": row.findable and reply.current},
                None,
            )
        elif following and following.role == "assistant":
            return following.id if following.content_hash == reply.content_hash else None
        elif following and following.role == "user" and not replaces:
            fields = {"timestamp": moment_at(row.sort_time)}
        if reply.id in rows:
            # Some servers give every response the same id.
            fields["id"] = None
        batch, intact = [reply.model_copy(update=fields)], partial(_is_intact, turn)
        return self._writer.add(
            user, session, batch, replaces=replaces, hides_to=turn.addition.hides_to, only_if=intact
        ).ids[0]


def _continuing(prefill: str, reply: Message) -> Message:
    """Puts a prefill ahead of the reply, unless the model's server has repeated it."""
    if reply.raw_text.startswith(prefill):
        return reply
    match reply.parts:
        case []:
            content: object = prefill + reply.raw_text
        case [{"type": "text" | "output_text", "text": text} as first, *rest]:
            content = [first | {"text": prefill + text}, *rest]
        case parts:
            content = [*parts_of(prefill), *parts]
    return reply.model_copy(update={"content": content})


def _is_intact(turn: Turn, db: Connection, user: UserRow) -> bool:
    """Whether all that the model was shown still exists."""
    if user.number != turn.user.number:
        return False
    recall = turn.recall
    pinned = [id for each in turn.recalled.prompt.pinned for id in each.ids]
    if not is_intact(db, user, turn.recalled.prompt.block, [*pinned, *turn.stored_ids]):
        return False
    shown = [*pinned, *turn.stored_ids, *(hit.id for hit in recall.recalled)]
    corrected = any(row.corrected for row in messages.rows_by_id(db, user, shown).values())
    if corrected and tombstones.checksum(db, user) != turn.link.deletions:
        return False
    # A summary rests on too many messages to name, so any deletion in their session counts.
    state = sessions.state(db, user, turn.addition.session)
    return state is not None and (
        not recall.summary
        or state.history_version == turn.recalled.history_version
        or tombstones.checksum(db, user) == turn.link.deletions
    )
