"""Opens the data folder, the log, the model and the index, and checks that they belong together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from longrecall.errors import SetupError
from longrecall.folder import DataFolder
from longrecall.index import Binding, Index, open_index
from longrecall.log import Log, facts, open_log, passages, sessions
from longrecall.settings import DEFAULT_MODEL, Settings
from longrecall.tokens import encoding
from longrecall_embeddings import Encoder, ModelCard, ModelError, load_encoder


@dataclass(frozen=True)
class Stores:
    log: Log
    index: Index
    encoder: Encoder


@contextmanager
def open_stores(settings: Settings, *, reindexing: bool = False) -> Iterator[Stores]:
    """`reindexing` accepts another model, and starts from an empty index."""
    with DataFolder(settings.data).held(), closing(open_log(settings)) as log:
        log.attach(alone=reindexing or not settings.qdrant_url)
        with log.read() as db:
            encoder = _warm_encoder(settings, facts.get(db, "model"))
        with log.write() as db:
            _bind_model(db, encoder.card, reindexing)
            if not reindexing:
                sessions.set_default_ttl(db, settings.session_ttl)
            identity = str(facts.get(db, "identity"))
        binding = Binding(identity, encoder.card.fingerprint, encoder.card.dimension)
        with closing(open_index(settings, binding, afresh=reindexing)) as index:
            yield Stores(log, index, encoder)


def _warm_encoder(settings: Settings, embedded_with: str | None) -> Encoder:
    try:
        encoder = load_encoder(settings.model or embedded_with or DEFAULT_MODEL, settings.runtime)
        encoder.encode_query("Ready?")
    except ModelError as error:
        raise SetupError(str(error)) from error
    encoding()
    return encoder


def _bind_model(db: Connection, card: ModelCard, reindexing: bool) -> None:
    name, fingerprint = facts.get(db, "model"), facts.get(db, "fingerprint")
    if fingerprint not in (None, card.fingerprint):
        if not reindexing:
            other = card.name if card.name != name else "the weights that it has now"
            raise SetupError(
                f"This memory was embedded with {name}, not {other}. Start without --model to "
                f"keep it, or run `longrecall reindex --model {card.name}`."
            )
        # Passages are cut to fit a model's window, so they go with the vectors.
        passages.remove_all(db)
        facts.put(db, "recutting_after", 0)
    elif facts.get(db, "recutting_after") is not None and not reindexing:
        raise SetupError(f"The change to {name} is unfinished. Run `longrecall reindex` to go on.")
    if (name, fingerprint) != (card.name, card.fingerprint):
        facts.put(db, "model", card.name)
        facts.put(db, "fingerprint", card.fingerprint)
