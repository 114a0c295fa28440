"""The index on a Qdrant server or cluster: one collection, partitioned by user."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import ApiException

from longrecall.errors import SetupError, Unavailable
from longrecall.index.protocol import (
    KEYWORD_FIELDS,
    MEANING,
    WORDS,
    Binding,
    Search,
    Tally,
    keywords_of,
    payload_of,
    vectors_of,
)
from longrecall.passages import Filter, Passage
from longrecall.settings import Settings

_POINTS_A_CALL = 256
_IDS_A_CALL = 10_000


class ServerIndex:
    def __init__(self, client: QdrantClient, collection: str, binding: Binding) -> None:
        self._client = client
        self._collection = collection
        self._binding = binding
        self._prepared = False

    @classmethod
    def connect(cls, settings: Settings, binding: Binding, *, afresh: bool) -> Self:
        key = settings.qdrant_api_key
        client = QdrantClient(
            url=settings.qdrant_url,
            api_key=key.get_secret_value() if key else None,
            timeout=10,
            check_compatibility=False,
        )
        if afresh:
            client.delete_collection(settings.qdrant_collection)
        return cls(client, settings.qdrant_collection, binding)

    def add(self, user: str, passages: Sequence[Passage]) -> None:
        modes = {False: models.UpdateMode.INSERT_ONLY, True: models.UpdateMode.UPSERT}
        for embedded, mode in modes.items():
            chosen = [passage for passage in passages if (passage.vector is not None) == embedded]
            for start in range(0, len(chosen), _POINTS_A_CALL):
                points = [
                    models.PointStruct(
                        id=p.id, vector=vectors_of(p, _sparse), payload=payload_of(user, p)
                    )
                    for p in chosen[start : start + _POINTS_A_CALL]
                ]
                with self._using() as client:
                    client.upsert(self._collection, points, wait=True, update_mode=mode)

    def remove(self, user: str, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _IDS_A_CALL):
            doomed = models.PointIdsList(points=list(ids[start : start + _IDS_A_CALL]))
            with self._using() as client:
                client.delete(self._collection, doomed, wait=True)

    def search(self, user: str, searches: Sequence[Search]) -> list[list[int]]:
        requests = [_request(user, search) for search in searches]
        with self._using() as client:
            answers = client.query_batch_points(self._collection, requests)
        return [[int(point.id) for point in answer.points] for answer in answers]

    def tally(self, user: str) -> Tally:
        with self._using() as client:
            return Tally(*(client.count(self._collection, kind).count for kind in _kinds(user)))

    def inventory(self, user: str) -> dict[int, bool]:
        found: dict[int, bool] = {}
        for embedded, kind in zip((False, True), _kinds(user), strict=True):
            offset = None
            while True:
                with self._using() as client:
                    records, offset = client.scroll(
                        self._collection, kind, _IDS_A_CALL, offset=offset, with_payload=False
                    )
                found |= {int(record.id): embedded for record in records}
                if offset is None:
                    break
        return found

    def purge(self, users: Collection[str], pause: Callable[[], None]) -> None:
        """The server's files are its own: removed points stay until it optimises their segment."""

    def check(self) -> None:
        with self._using() as client:
            client.get_collection(self._collection)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _using(self) -> Iterator[QdrantClient]:
        try:
            if not self._prepared:
                self._prepare()
                self._prepared = True
            yield self._client
        except ApiException as error:
            # It may come back empty.
            self._prepared = False
            raise Unavailable("The Qdrant server does not answer. Try again shortly.") from error

    def _prepare(self) -> None:
        client, name = self._client, self._collection
        binding = self._binding._asdict()
        if not client.collection_exists(name):
            meaning = models.VectorParams(
                size=self._binding.dimension,
                distance=models.Distance.DOT,
                datatype=models.Datatype.FLOAT16,
            )
            client.create_collection(
                name,
                vectors_config={MEANING: meaning},
                sparse_vectors_config={WORDS: models.SparseVectorParams()},
                hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),
                metadata=binding,
            )
            tenant = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True)
            client.create_payload_index(name, "user", tenant)
            for field in KEYWORD_FIELDS:
                client.create_payload_index(name, field, models.PayloadSchemaType.KEYWORD)
            client.create_payload_index(name, "timestamp", models.PayloadSchemaType.INTEGER)
        if client.get_collection(name).config.metadata != binding:
            raise SetupError(
                f"The Qdrant collection {name!r} belongs to another log or model. Set "
                "LONGRECALL_QDRANT_COLLECTION, or run `longrecall reindex` to take it over."
            )


def _sparse(indices: list[int], values: list[float]) -> models.SparseVector:
    return models.SparseVector(indices=indices, values=values)


def _request(user: str, search: Search) -> models.QueryRequest:
    by, admitted = search.by, _filter(user, search.filter)
    if by is None:
        return models.QueryRequest(filter=admitted, limit=search.limit)
    query, using = (
        (_sparse(list(by), list(by.values())), WORDS)
        if isinstance(by, dict)
        else (by.tolist(), MEANING)
    )
    return models.QueryRequest(query=query, using=using, filter=admitted, limit=search.limit)


def _filter(user: str, filter: Filter) -> models.Filter:
    must: list[Any] = [
        models.FieldCondition(key=field, match=models.MatchAny(any=values))
        for field, values in keywords_of(user, filter)
    ]
    if filter.since is not None or filter.until is not None:
        period = models.Range(gte=filter.since, lte=filter.until)
        must.append(models.FieldCondition(key="timestamp", range=period))
    return models.Filter(must=must)


def _kinds(user: str) -> tuple[models.Filter, models.Filter]:
    """All of a user's points, and those with a vector."""
    everything = _filter(user, Filter())
    return everything, models.Filter(
        must=[everything, models.HasVectorCondition(has_vector=MEANING)]
    )
