"""The one object that the HTTP API, the command line, MCP and library users all call."""

import importlib.metadata
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, Unpack

from longrecall.errors import NotFound, Unavailable
from longrecall.fields import Id, checked, now
from longrecall.log import backlog, erasure, messages, sessions, users
from longrecall.log.schema import Queue
from longrecall.log.users import UserRow
from longrecall.memory.chat import Chat
from longrecall.memory.committer import Committer
from longrecall.memory.cutter import Cutter
from longrecall.memory.embedder import Embedder
from longrecall.memory.eraser import Eraser
from longrecall.memory.finder import Finder
from longrecall.memory.indexer import Indexer
from longrecall.memory.keyring import Keyring
from longrecall.memory.llm import Llm
from longrecall.memory.pace import Pace
from longrecall.memory.reader import Reader
from longrecall.memory.recaller import CONTEXT_MESSAGES, Recaller, Terms
from longrecall.memory.scribe import Scribe
from longrecall.memory.stores import Stores, open_stores
from longrecall.memory.writer import Writer
from longrecall.messages import Message, StoredMessage
from longrecall.requests import (
    AddRequest,
    ChatRequest,
    PageSize,
    PromptOptions,
    RecallOptions,
    RecallRequest,
    SearchOptions,
    SearchRequest,
    SessionChange,
)
from longrecall.results import (
    Added,
    Hit,
    MessagePage,
    Progress,
    Recall,
    Reply,
    Session,
    SessionPage,
    Status,
    UserPage,
)
from longrecall.settings import Settings

VERSION = importlib.metadata.version("longrecall")


class Memory:
    """Every method may be called from any thread."""

    def __init__(self, settings: Settings, stores: Stores) -> None:
        log, index, encoder = stores.log, stores.index, stores.encoder
        self.settings = settings
        self.log = log
        self.keys = Keyring(log)
        self.indexer = Indexer(log, index)
        self._model = encoder.card.name
        self._pace = Pace()
        self._reader = Reader(log)
        committer = Committer(log, self.indexer)
        self._eraser = Eraser(log, committer, self.indexer, self._pace)
        self._finder = Finder(log, self.indexer, encoder)
        self.llm = Llm(settings)
        scribe = Scribe(log, self.llm) if self.llm.summary_model else None
        self._recaller = Recaller(log, self._finder, scribe)
        embedder = Embedder(log, committer, encoder, self._pace)
        self._cutter = Cutter(log, committer, encoder, self._pace, embedder.wake)
        self.writer = Writer(committer, self._cutter, embedder, encoder.card.dimension, self._pace)
        self.turns = Chat(log, self.llm, self.writer, self._recaller, self._pace, self._searchable)
        with ExitStack() as started:
            started.callback(self.llm.close)
            for background in self._eraser, embedder, self._cutter, scribe:
                if background:
                    background.start()
                    started.callback(background.stop)
            self._closing = started.pop_all()

    @classmethod
    def open(cls, data: str | Path | Settings | None = None, **settings: Any) -> Self:
        """Opens a data folder, with any other fields of Settings. Close it, or use `with`."""
        chosen = data if isinstance(data, Settings) else Settings.load(data=data, **settings)
        with ExitStack() as opened:
            memory = cls(chosen, opened.enter_context(open_stores(chosen)))
            opened.push(memory._closing)
            memory._closing = opened.pop_all()
        return memory

    def add(
        self,
        user: str,
        session: str,
        messages: Sequence[Message | dict[str, Any]],
        *,
        replaces: str | None = None,
        restore: bool = False,
        epoch: str | None = None,
        wait: bool = False,
    ) -> Added:
        """Stores all the messages or none. `wait` also waits for their embeddings.

        A message that was deleted stays so, unless `restore` is set.
        """
        request = checked(
            AddRequest,
            {"messages": messages, "replaces": replaces, "restore": restore, "epoch": epoch},
        )
        owner, session = self.owner(user), checked(Id, session, "session")
        return self.writer.add(
            owner,
            session,
            request.messages,
            replaces=replaces,
            restore=restore,
            epoch=epoch,
            wait=wait,
        )

    def epoch(self, user: str) -> str:
        """A value for `add` that makes it fail if the user is erased from now on."""
        return self.writer.begin_epoch(checked(Id, user, "user"))

    def search(self, user: str, query: str, **options: Unpack[SearchOptions]) -> list[Hit]:
        """The best `top_k` messages, best first."""
        request = checked(SearchRequest, {"query": query, **options})
        owner = self._searchable(user, using=request.session)
        with self._pace.urgent():
            recent = self._recent(owner, request.session) if request.session else []
            ranking = self._finder.find(owner, query, request, wanted=request.top_k, recent=recent)
            return ranking.best(request.top_k, request.explain)

    def recall(
        self,
        user: str,
        query: str | None = None,
        *,
        llm: bool = True,
        **options: Unpack[RecallOptions],
    ) -> Recall:
        """A prompt that is ready to send, within the budget.

        With `llm=False` it asks the summary model for nothing.
        """
        request = checked(RecallRequest, {"query": query, **options})
        owner = self._searchable(user, using=request.session)
        with self._pace.urgent():
            return self._recaller.recall(owner, request, Terms(may_summarise=llm)).recall

    def chat(
        self,
        user: str,
        session: str,
        message: str,
        *,
        model: str | None = None,
        query: str | None = None,
        **options: Unpack[PromptOptions],
    ) -> Reply:
        """Stores the message, recalls, asks the language model, and stores its reply."""
        request = checked(
            ChatRequest, {"message": message, "model": model, "query": query, **options}
        )
        turn = self.turns.begin(user, checked(Id, session, "session"), request.as_completion())
        reply, recall = self.llm.complete(turn.body), turn.recall
        id = self.turns.finish(turn, reply)
        return Reply(reply=reply.text, tokens=recall.tokens, id=id, recalled=recall.recalled)

    def users(self, *, limit: int = 100, after: str | None = None) -> UserPage:
        return self._reader.users(checked(PageSize, limit, "limit"), after)

    def sessions(self, user: str, *, limit: int = 100, after: str | None = None) -> SessionPage:
        limit = checked(PageSize, limit, "limit")
        return self._reader.sessions(self.owner(user), limit, after)

    def messages(
        self, user: str, session: str, *, limit: int = 100, after: str | None = None
    ) -> MessagePage:
        session, limit = checked(Id, session, "session"), checked(PageSize, limit, "limit")
        return self._reader.messages(self.owner(user), session, limit, after)

    def export(self, user: str) -> Iterator[StoredMessage]:
        """All of a user's messages, session by session."""
        return self._reader.export(self.owner(user), lambda: self.owner(user))

    def forget_user(self, user: str) -> int:
        """Erases a user, with their keys, and returns how many messages they had."""
        return self._eraser.erase_user(checked(Id, user, "user"))

    def forget_session(self, user: str, session: str) -> int:
        self.owner(user)
        return self._eraser.erase_session(user, checked(Id, session, "session"))

    def forget_message(self, user: str, id: str) -> int:
        self.owner(user)
        return self._eraser.erase_message(user, checked(Id, id, "id"))

    def set_ttl(self, user: str, session: str, ttl: timedelta | str | float | None) -> Session:
        """Erases the session once it has gone unused for `ttl`. With None it is kept for good."""
        change = checked(SessionChange, {"ttl": ttl})
        owner, session = self.owner(user), checked(Id, session, "session")
        with self.log.write(user, essential=True) as db:
            sessions.set_ttl(db, owner, session, change.ttl, now())
            if described := sessions.described(db, owner, session):
                return described
        raise NotFound("This user has no such session. It begins with its first message.")

    def progress(self, user: str) -> Progress:
        """How many of the user's messages are not embedded."""
        row = self.owner(user)
        with self.log.read() as db:
            failed = backlog.count(db, Queue.FAILED, row)
        return Progress(pending=max(row.pending - failed, 0), failed=failed)

    def status(self) -> Status:
        with self.log.read() as db:
            user_count, message_count, pending = users.totals(db)
            failed, erasing = backlog.count(db, Queue.FAILED), erasure.count_pending(db)
        return Status(
            pending=max(pending - failed, 0),
            failed=failed,
            erasing=erasing,
            users=user_count,
            messages=message_count,
            model=self._model,
            version=VERSION,
        )

    def check(self) -> None:
        """Raises Unavailable unless the log and the index answer."""
        with self.log.read() as db:
            erasure.count_pending(db)
        self.indexer.check()

    def owner(self, user: str, *, using: str | None = None) -> UserRow:
        """Where every call on a user begins: expired sessions go, and the one in use lives on."""
        row = self._eraser.up_to_date(checked(Id, user, "user"))
        if row.expires and using:
            with self.log.read() as db:
                due = sessions.needs_touch(db, row, using, now())
            if due:
                with suppress(Unavailable), self.log.write(user, essential=True) as db:
                    sessions.touch(db, row, using, now())
        return row

    def _searchable(self, user: str, *, using: str | None = None) -> UserRow:
        """The user, once all their messages can be found by their words."""
        if not (row := self.owner(user, using=using)).cutting:
            return row
        # On a full disk, what is already cut must still be found.
        with suppress(Unavailable):
            self._cutter.finish(row)
        return self.owner(user)

    def close(self) -> None:
        """Finishes pending erasures. Embedding goes on at the next start."""
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _recent(self, owner: UserRow, session: str) -> list[StoredMessage]:
        with self.log.read() as db:
            newest = messages.newest_first(db, owner, session, expected=CONTEXT_MESSAGES)
            return [entry.message for entry in itertools.islice(newest, CONTEXT_MESSAGES)][::-1]
