"""The collection on a Qdrant server: its layout, and whose it is."""

from contextlib import suppress
from typing import Any

from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import UnexpectedResponse

from longrecall.errors import SetupError
from longrecall.index import vacuum
from longrecall.index.protocol import KEYWORD_FIELDS, MEANING, WORDS, IndexIdentity
from longrecall.settings import Settings

# Older servers ignore `update_mode`, so a passage could lose its vector.
OLDEST_SERVER = (1, 17)

_MARK = "longrecall"
# Most users are idle at any moment, so their points are read from the disk when they are needed.
# Older servers know only the first name for that, and newer ones prefer the second.
_COLD: dict[str, Any] = {"on_disk": True, "memory": models.Memory.COLD}
_KEYWORD = models.KeywordIndexType.KEYWORD
_PAYLOAD_INDEXES: dict[str, Any] = {
    "user": models.KeywordIndexParams(type=_KEYWORD, is_tenant=True),
    **dict.fromkeys(KEYWORD_FIELDS, models.KeywordIndexParams(type=_KEYWORD, **_COLD)),
    "timestamp": models.IntegerIndexParams(
        type=models.IntegerIndexType.INTEGER, lookup=False, range=True, **_COLD
    ),
}


def prepare(client: QdrantClient, settings: Settings, identity: IndexIdentity) -> None:
    """Makes what is missing. Other replicas may be doing the same, or have died half way."""
    name = settings.qdrant_collection
    _check_version(client)
    if not client.collection_exists(name):
        try:
            _create(client, settings, identity)
        except UnexpectedResponse:
            if not client.collection_exists(name):
                raise
    found = client.get_collection(name)
    bound = _identity_of(name, found)
    if bound.log != identity.log:
        raise SetupError(
            f"The Qdrant collection {name!r} belongs to another log. Set "
            "LONGRECALL_QDRANT_COLLECTION to a new name or, if that log is no longer in use, "
            "run `longrecall reindex` to take the collection over."
        )
    if bound != identity:
        raise SetupError(
            f"The Qdrant collection {name!r} holds the vectors of another model. "
            "Run `longrecall reindex`."
        )
    for field, index in _PAYLOAD_INDEXES.items():
        if field not in found.payload_schema:
            client.create_payload_index(name, field, index, wait=True)
    if found.status == models.CollectionStatus.GREY:
        # After a restart Qdrant waits for an update before it goes on rewriting erased segments.
        # A key that may not send this one must still be able to search.
        with suppress(UnexpectedResponse):
            client.update_collection(name, optimizers_config=models.OptimizersConfigDiff())


def drop(client: QdrantClient, name: str) -> None:
    _check_version(client)
    if client.collection_exists(name):
        _identity_of(name, client.get_collection(name))
        client.delete_collection(name)


def _check_version(client: QdrantClient) -> None:
    version = client.info().version
    if tuple(map(int, version.split(".")[:2])) < OLDEST_SERVER:
        oldest = ".".join(map(str, OLDEST_SERVER))
        raise SetupError(f"The Qdrant server has version {version}. Upgrade to {oldest} or later.")


def _identity_of(name: str, found: models.CollectionInfo) -> IndexIdentity:
    if mark := (found.config.metadata or {}).get(_MARK):
        return IndexIdentity(**mark)
    raise SetupError(
        f"The Qdrant collection {name!r} was not made by longrecall, and is left as it is. "
        "Set LONGRECALL_QDRANT_COLLECTION to a new name."
    )


def _create(client: QdrantClient, settings: Settings, identity: IndexIdentity) -> None:
    meaning = models.VectorParams(
        size=identity.dimension,
        distance=models.Distance.DOT,
        datatype=models.Datatype.FLOAT16,
        **_COLD,
    )
    words = models.SparseVectorParams(index=models.SparseIndexParams(**_COLD))
    client.create_collection(
        settings.qdrant_collection,
        vectors_config={MEANING: meaning},
        sparse_vectors_config={WORDS: words},
        # One user's passages are few enough for exact search, so no graph is built.
        hnsw_config=models.HnswConfigDiff(m=0, payload_m=0),
        shard_number=settings.qdrant_shards,
        replication_factor=settings.qdrant_copies,
        # Half of the copies, so that with two or more a node may be lost.
        write_consistency_factor=(settings.qdrant_copies + 1) // 2,
        metadata={_MARK: identity._asdict()},
        **vacuum.COLLECTION_OPTIONS,
    )
