"""The one object that the HTTP API, the command line, MCP and library users all call."""

import importlib.metadata
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, Unpack

from longrecall.errors import NotFound
from longrecall.fields import Id, checked, now
from longrecall.log import backlog, erasure, messages, sessions, users
from longrecall.log.users import Owner
from longrecall.memory.chat import Chat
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
        self._eraser = Eraser(log, self.indexer, self._pace)
        self._finder = Finder(log, self.indexer, encoder)
        self.llm = Llm(settings)
        scribe = Scribe(log, self.llm) if self.llm.summary_model else None
        self._recaller = Recaller(log, self._finder, scribe)
        embedder = Embedder(log, self.indexer, encoder, self._pace)
        self.writer = Writer(log, self.indexer, embedder, encoder, self._pace)
        self.turns = Chat(log, self.llm, self.writer, self._recaller, self._pace, self.owner)
        with ExitStack() as started:
            started.callback(self.llm.close)
            for background in self._eraser, embedder, scribe:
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
        wait: bool = False,
    ) -> Added:
        """Stores all the messages or none. `wait` also waits for their embeddings."""
        request = checked(AddRequest, {"messages": messages, "replaces": replaces})
        owner, session = self.owner(user), checked(Id, session, "session")
        return self.writer.add(owner, session, request.messages, replaces=replaces, wait=wait)

    def search(self, user: str, query: str, **options: Unpack[SearchOptions]) -> list[Hit]:
        """The best `top_k` messages, best first."""
        request = checked(SearchRequest, {"query": query, **options})
        with self._pace.urgent():
            owner = self.owner(user, using=request.session)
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
        with self._pace.urgent():
            owner = self.owner(user, using=request.session)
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
        return self._reader.sessions(self.owner(user).number, limit, after)

    def messages(
        self, user: str, session: str, *, limit: int = 100, after: str | None = None
    ) -> MessagePage:
        session, limit = checked(Id, session, "session"), checked(PageSize, limit, "limit")
        return self._reader.messages(self.owner(user).number, session, limit, after)

    def export(self, user: str) -> Iterator[StoredMessage]:
        """All of a user's messages, session by session."""
        return self._reader.export(self.owner(user).number)

    def forget_user(self, user: str) -> int:
        """Erases a user, with their keys, and returns how many messages they had."""
        self.owner(user)
        return self._eraser.erase_user(user)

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
        with self.log.write(user) as db:
            sessions.set_ttl(db, owner.number, session, change.ttl, now())
            if described := sessions.described(db, owner.number, session):
                return described
        raise NotFound("This user has no such session. It begins with its first message.")

    def status(self) -> Status:
        with self.log.read() as db:
            user_count, message_count, pending = users.totals(db)
            failed, erasing = backlog.count_failed(db), erasure.count_pending(db)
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

    def owner(self, user: str, *, using: str | None = None) -> Owner:
        """Where every call on a user begins: expired sessions go, and the one in use lives on."""
        owner = self._eraser.without_expired(checked(Id, user, "user"))
        if owner and owner.expires and using:
            sessions.keep_alive(self.log, owner.id, owner.number, using, now())
        return owner or Owner.unknown(user)

    def close(self) -> None:
        """Finishes pending erasures. Embedding goes on at the next start."""
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _recent(self, owner: Owner, session: str) -> list[StoredMessage]:
        with self.log.read() as db:
            newest = messages.newest_first(db, owner.number, session, expected=CONTEXT_MESSAGES)
            return [entry.message for entry in itertools.islice(newest, CONTEXT_MESSAGES)][::-1]
