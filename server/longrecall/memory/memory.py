"""The one object that the HTTP API, the command line, MCP and library users all call."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, Unpack

from longrecall import __version__
from longrecall.chat.turns import Chat, Turn
from longrecall.facts.model_cache import fact_model_for
from longrecall.facts.store.cache import FactCache
from longrecall.fields import Id, checked
from longrecall.interface import Writable
from longrecall.jobs.cutter import Cutter
from longrecall.jobs.embedder import Embedder
from longrecall.jobs.eraser import Eraser
from longrecall.jobs.extractor import Extractor
from longrecall.jobs.priority import PriorityGate
from longrecall.jobs.recomputer import Recomputer
from longrecall.jobs.runner import Job, JobRunner
from longrecall.llm.upstream import Llm
from longrecall.log import backlog, erasure, users
from longrecall.log.schema import Queue
from longrecall.memory.editing import Editing
from longrecall.memory.facts import Facts
from longrecall.memory.keys import Keyring
from longrecall.memory.open import Stores, open_stores
from longrecall.messages import Message
from longrecall.recall import RecallContext, Recaller
from longrecall.requests import (
    AddRequest,
    ChatRequest,
    ModelRequest,
    PromptOptions,
    RecallOptions,
    RecallRequest,
    SearchOptions,
    SearchRequest,
)
from longrecall.results import (
    Added,
    Hit,
    Progress,
    Recall,
    Reply,
    Status,
)
from longrecall.retrieval.facts import FactRetriever
from longrecall.retrieval.retriever import Retriever
from longrecall.settings import Settings
from longrecall.store.committer import Committer
from longrecall.store.indexer import Indexer
from longrecall.subjects.finder import SubjectFinder
from longrecall.summaries.summariser import Summariser
from longrecall.summaries.worker import SummaryWorker
from longrecall.write import Writer


class Memory(Editing):
    """Every method may be called from any thread."""

    def __init__(self, settings: Settings, stores: Stores) -> None:
        log, encoder, priority = stores.log, stores.encoder, PriorityGate()
        self.settings, self.log, self._model = settings, log, encoder.card.name
        self.keys = Keyring(log)
        self.indexer = Indexer(log, stores.index)
        self.retriever = Retriever(log, self.indexer, encoder)
        self._llm = Llm(settings)

        committer = Committer(log, self.indexer)
        fact_cache = FactCache(log, fact_model_for(encoder))
        self.facts = Facts(log, committer, encoder, self.user_row)
        self._eraser = Eraser(log, committer, self.indexer, fact_cache, priority)
        embedder = Embedder(log, committer, encoder, fact_cache, priority)
        cutter = Cutter(log, committer, encoder, priority, embedder.wake)
        summary_worker = SummaryWorker(log, self._llm) if self._llm.summary_model else None
        jobs: list[Job] = [embedder, cutter, Recomputer(log, committer, priority), self._eraser]
        if summary_worker:
            jobs.append(summary_worker)
        if settings.extract_model:
            jobs.append(Extractor(log, committer, encoder, self._llm, settings.extract_model))

        summariser = Summariser(log, summary_worker, priority)
        known = FactRetriever(log, fact_cache)
        self._recaller = Recaller(
            log, self.retriever, known, summariser, cutter, embedder, priority
        )
        self._writer = Writer(
            committer, cutter, embedder, encoder, priority, extracts=bool(settings.extract_model)
        )
        self._subjects = SubjectFinder(log, encoder, priority)
        self._chat = Chat(
            log, self._writer, self._recaller, self.user_row, settings.recall_defaults
        )

        runner = JobRunner(jobs)
        runner.start()
        self._closing = ExitStack()
        self._closing.callback(self._llm.close)
        self._closing.callback(runner.stop)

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
        messages: Sequence[Writable],
        *,
        replaces: str | None = None,
        restore: bool = False,
        epoch: str | None = None,
        wait: bool = False,
    ) -> Added:
        """Stores all the messages or none. `wait` also waits for their embeddings and facts.

        A message that was deleted stays so, unless `restore` is set.
        """
        request = checked(
            AddRequest,
            {"messages": messages, "replaces": replaces, "restore": restore, "epoch": epoch},
        )
        row, session = self.user_row(user), checked(Id, session, "session")
        return self._writer.add(
            row,
            session,
            request.messages,
            replaces=replaces,
            restore=restore,
            epoch=epoch,
            wait=wait,
        )

    def epoch(self, user: str) -> str:
        """Returns a value for `add` that makes it fail if the user is erased from now on."""
        return self._writer.begin_epoch(checked(Id, user, "user"))

    def search(self, user: str, query: str, **options: Unpack[SearchOptions]) -> list[Hit]:
        """Returns the best `top_k` messages, best first."""
        request = checked(SearchRequest, {"query": query, **options})
        return self._recaller.search(self.user_row(user, using=request.session), request)

    def recall(
        self,
        user: str,
        query: str | None = None,
        *,
        llm: bool = True,
        **options: Unpack[RecallOptions],
    ) -> Recall:
        """Returns a prompt that is ready to send, within the budget.

        With `llm=False` it asks the summary model for nothing.
        """
        request = checked(
            RecallRequest, self.settings.recall_defaults | {"query": query, **options}
        )
        row = self.user_row(user, using=request.session)
        return self._recaller.recall(row, request, RecallContext(may_summarise=llm)).recall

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
            ChatRequest,
            {"message": message, "model": model, "query": query, **options},
        )
        self._llm.check()
        turn = self.begin_turn(user, checked(Id, session, "session"), request.as_completion())
        with turn.under_way:
            reply = self._llm.complete(turn.body)
            return turn.reply(reply, self.finish_turn(turn, reply))

    def begin_turn(self, user: str, session: str | None, request: ModelRequest) -> Turn:
        """Stores what is new in a chat request, and builds the request for the language model.

        With no session, it continues the one that the request extends, or starts a new one.
        If the model gives no reply, close the turn's `under_way`.
        """
        return self._chat.begin(user, session, request)

    def finish_turn(self, turn: Turn, reply: Message) -> str | None:
        """Stores the reply and returns its id, unless it may repeat something deleted meanwhile."""
        return self._chat.finish(turn, reply)

    def progress(self, user: str) -> Progress:
        """Counts the user's messages, and those that are not embedded."""
        row = self.user_row(user)
        with self.log.read() as db:
            failed, stored = backlog.count(db, Queue.FAILED, row), users.count_messages(db, row)
        pending = max(row.pending - failed, 0)
        stalled = self._writer.stalled if pending else None
        return Progress(messages=stored, pending=pending, failed=failed, stalled=stalled)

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
            version=__version__,
        )

    def check(self) -> None:
        """Raises Unavailable unless the log and the index answer."""
        with self.log.read() as db:
            erasure.count_pending(db)
        self.indexer.check()

    def close(self) -> None:
        """Finishes pending erasures. Embedding goes on at the next start."""
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
