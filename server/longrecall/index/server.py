"""The index on a Qdrant server or cluster: one collection, partitioned by user."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from qdrant_client import QdrantClient, models

from longrecall.errors import Unavailable
from longrecall.index import vacuum
from longrecall.index.connection import Connection
from longrecall.index.protocol import (
    MEANING,
    WORDS,
    IndexIdentity,
    PointCounts,
    Search,
    keywords_of,
    payload_of,
    vectors_of,
)
from longrecall.settings import Settings
from longrecall.text.passages import Filter, Passage

# At 4,096 dimensions that is 12 MB of JSON. Qdrant takes 32 MB a request.
_POINTS_A_CALL = 128
_IDS_A_CALL = 5000
# Through one leader, so that each copy of a shard sees two replicas' writes in the same order.
_WRITING: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}
_EXACT = models.SearchParams(exact=True)


class ServerIndex:
    def __init__(self, settings: Settings, identity: IndexIdentity, *, afresh: bool) -> None:
        self._name = settings.qdrant_collection
        self._dimension = identity.dimension
        self._server = Connection(settings, identity)
        try:
            self._server.start(afresh=afresh)
        except BaseException:
            self.close()
            raise

    def add(self, user: str, passages: Sequence[Passage]) -> None:
        modes = {False: models.UpdateMode.INSERT_ONLY, True: models.UpdateMode.UPSERT}
        for embedded, mode in modes.items():
            chosen = [passage for passage in passages if (passage.vector is not None) == embedded]
            for start in range(0, len(chosen), _POINTS_A_CALL):
                points = [_point(user, p) for p in chosen[start : start + _POINTS_A_CALL]]
                self._update(QdrantClient.upsert, points=points, update_mode=mode)

    def remove(self, user: str, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _IDS_A_CALL):
            self._delete(list(ids[start : start + _IDS_A_CALL]))

    def search(self, user: str, searches: Sequence[Search]) -> list[list[int]]:
        requests = [_request(user, search) for search in searches]
        answers = self._call(QdrantClient.query_batch_points, requests=requests)
        return [[point.id for point in answer.points] for answer in answers]

    def count_points(self, user: str) -> PointCounts:
        counts = [self._call(QdrantClient.count, count_filter=kind) for kind in _kinds(user)]
        return PointCounts(*(each.count for each in counts))

    def holds(self, user: str, id: int) -> bool:
        only = _filter(user, Filter(), models.HasIdCondition(has_id=[id]))
        return bool(self._call(QdrantClient.count, count_filter=only).count)

    def inventory(self, user: str) -> dict[int, bool]:
        found: dict[int, bool] = {}
        for embedded, kind in zip((False, True), _kinds(user), strict=True):
            page, offset = {"limit": _IDS_A_CALL, "with_payload": False}, None
            while True:
                records, offset = self._call(
                    QdrantClient.scroll, scroll_filter=kind, offset=offset, **page
                )
                found |= {record.id: embedded for record in records}
                if offset is None:
                    break
        return found

    def purge(self, users: Collection[str], pause: Callable[[], None]) -> None:
        """The server rewrites its files in the background, in the seconds after this returns."""
        if not users:
            return
        shards = self._call(QdrantClient.get_collection).config.params.shard_number or 1
        written = []
        for points in vacuum.filler(shards, self._dimension):
            pause()
            self._update(QdrantClient.upsert, points=points)
            written += [point.id for point in points]
        self._delete(written)

    def check(self) -> None:
        self._call(QdrantClient.get_collection)

    def close(self) -> None:
        self._server.close()

    def _delete(self, ids: list[models.ExtendedPointId]) -> None:
        self._update(QdrantClient.delete, points_selector=models.PointIdsList(points=ids))

    def _update(self, method: Callable[..., models.UpdateResult], **arguments: Any) -> None:
        if self._call(method, **_WRITING, **arguments).status != models.UpdateStatus.COMPLETED:
            raise Unavailable("The Qdrant server is behind with its writes. Try again shortly.")

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Any:
        return self._server.call(lambda client: method(client, self._name, **arguments))


def _point(user: str, passage: Passage) -> models.PointStruct:
    vectors = vectors_of(passage, _sparse)
    return models.PointStruct(id=passage.id, vector=vectors, payload=payload_of(user, passage))


def _sparse(indices: list[int], values: list[float]) -> models.SparseVector:
    return models.SparseVector(indices=indices, values=values)


def _request(user: str, search: Search) -> models.QueryRequest:
    by, scope = search.by, {"filter": _filter(user, search.filter), "limit": search.limit}
    if by is None:
        return models.QueryRequest(**scope)
    if isinstance(by, dict):
        return models.QueryRequest(query=_sparse(list(by), list(by.values())), using=WORDS, **scope)
    return models.QueryRequest(query=by.tolist(), using=MEANING, params=_EXACT, **scope)


def _filter(user: str, filter: Filter, *more: models.Condition) -> models.Filter:
    must: list[Any] = [
        models.FieldCondition(key=field, match=_match(values))
        for field, values in keywords_of(user, filter)
    ]
    if filter.since is not None or filter.until is not None:
        # Qdrant's bounds are floats, which hold microseconds exactly until the year 2255.
        period = models.Range(gte=filter.since, lte=filter.until)
        must.append(models.FieldCondition(key="timestamp", range=period))
    return models.Filter(must=[*must, *more])


def _match(values: list[str]) -> models.Match:
    return models.MatchValue(value=values[0]) if len(values) == 1 else models.MatchAny(any=values)


def _kinds(user: str) -> tuple[models.Filter, models.Filter]:
    """Returns one filter for all of a user's points, and one for those with a vector."""
    embedded = models.HasVectorCondition(has_vector=MEANING)
    return _filter(user, Filter()), _filter(user, Filter(), embedded)
