"""Opens the data folder, the log, the model and the index, and checks that they belong together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from longrecall.errors import SetupError
from longrecall.facts.store.records import vector_of
from longrecall.folder import DataFolder
from longrecall.index import Index, IndexIdentity, open_index
from longrecall.log import Log, backlog, facts, meta, open_log, passages, sessions
from longrecall.settings import DEFAULT_MODEL, Settings
from longrecall.text.tokens import encoding
from longrecall_embeddings import Encoder, ModelCard, ModelError, load_encoder


@dataclass(frozen=True)
class Stores:
    log: Log
    index: Index
    encoder: Encoder


@contextmanager
def open_stores(settings: Settings, *, reindexing: bool = False) -> Iterator[Stores]:
    """With `reindexing`, another model is accepted and the index starts empty."""
    with held_log(settings) as log:
        # Replicas share their index and their admin key. Without either, a process is alone.
        log.attach(alone=reindexing or not (settings.qdrant_url and settings.api_key))
        with log.read() as db:
            model, log_identity = meta.get(db, "model"), str(meta.get(db, "identity"))
        encoder = _warm_encoder(settings, model)
        card = encoder.card
        if not reindexing:
            with log.write(essential=True) as db:
                _keep_model(db, card)
        identity = IndexIdentity(log_identity, card.fingerprint, card.dimension)
        with closing(open_index(settings, identity, afresh=reindexing)) as index:
            # This comes last, so that a start which the index refuses has changed nothing.
            with log.write(essential=not reindexing) as db:
                backlog.retry_failed(db)
                if reindexing:
                    _change_model(db, encoder)
                else:
                    sessions.set_default_ttl(db, settings.session_ttl)
            yield Stores(log, index, encoder)


@contextmanager
def held_log(settings: Settings) -> Iterator[Log]:
    """Opens the log, and keeps other processes out of the data folder meanwhile."""
    with DataFolder(settings.data).held():
        _refuse_second_log(settings)
        with closing(open_log(settings)) as log:
            yield log


def as_last_served(settings: Settings) -> Settings:
    """Adds the stored session ttl, so that a short command does not switch expiry off."""
    with held_log(settings) as log, log.read() as db:
        ttl = settings.session_ttl or sessions.default_ttl(db)
    return settings.model_copy(update={"session_ttl": ttl})


def _refuse_second_log(settings: Settings) -> None:
    """A log that is left behind would keep what is erased later, and claim the same index."""
    folder = DataFolder(settings.data)
    if settings.database_url and folder.log.exists():
        raise SetupError(
            f"{folder.path} holds a memory in SQLite, which --database-url would leave behind. "
            "Run `longrecall move --to postgresql`, or choose another folder with --data."
        )
    if not settings.database_url and folder.moved.exists():
        raise SetupError(
            f"The memory of {folder.path} was moved to PostgreSQL. Set LONGRECALL_DATABASE_URL, "
            "or bring it back with `longrecall move --to sqlite`."
        )


def _warm_encoder(settings: Settings, embedded_with: str | None) -> Encoder:
    try:
        encoder = load_encoder(settings.model or embedded_with or DEFAULT_MODEL, settings.runtime)
        encoder.encode_query("Ready?")
    except ModelError as error:
        raise SetupError(str(error)) from error
    encoding()
    return encoder


def _keep_model(db: Connection, card: ModelCard) -> None:
    name = meta.get(db, "model")
    if meta.get(db, "fingerprint") not in (None, card.fingerprint):
        if card.name == name:
            raise SetupError(
                f"{name} now gives other vectors than this memory holds. Run `longrecall reindex`."
            )
        raise SetupError(
            f"This memory was embedded with {name}, not {card.name}. Start without --model to "
            f"keep it, or run `longrecall reindex --model {card.name}`."
        )
    if meta.get(db, "changing_model") is not None:
        raise SetupError(f"The change to {name} is unfinished. Run `longrecall reindex` to go on.")
    if name != card.name:
        _record_model(db, card)


def _change_model(db: Connection, encoder: Encoder) -> None:
    card = encoder.card
    if meta.get(db, "fingerprint") not in (None, card.fingerprint):
        # Passages are cut to fit a model's window, so they go with the vectors.
        passages.remove_all(db)
        facts.change_model(db, partial(vector_of, encoder))
        backlog.refill(db)
        meta.put(db, "changing_model", card.name)
    _record_model(db, card)


def _record_model(db: Connection, card: ModelCard) -> None:
    meta.put(db, "model", card.name)
    meta.put(db, "fingerprint", card.fingerprint)
