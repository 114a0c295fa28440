"""A stand-in for a Qdrant server: the adapter's REST calls, answered by qdrant-client's local mode.

Each body must fit the models that Qdrant generates from its OpenAPI file. Like a server in strict
mode, and unlike local mode, it refuses a filter on a field that has no payload index.
"""

import json
import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from qdrant_client import QdrantClient, models

_REQUEST_BYTES = 32 * 1024 * 1024


class Request(NamedTuple):
    method: str
    path: str
    query: str
    body: bytes


class Refusal(Exception):
    """An answer other than 200, with headers. A status of None drops the connection instead."""

    def __init__(self, status, reason="", **headers):
        self.status, self.reason, self.headers = status, reason, headers


class StandIn:
    """Listens at `url` while it is entered. `before`, if set, sees each request and may refuse."""

    def __init__(self, key=None, version="1.17.0"):
        self.key, self.version = key, version
        self.before = None
        self.requests = []
        self.status = models.CollectionStatus.GREEN
        self._port, self._server, self._connections = 0, None, set()
        self._lock = threading.Lock()
        self.empty()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.stand_in, self._port = self, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def empty(self):
        """As after the loss of its disk."""
        with self._lock:
            self.local, self.indexes = QdrantClient(":memory:"), {}

    def answer(self, request, key):
        self.requests.append(request)
        if self.before and (instead := self.before(request)) is not None:
            return instead
        if request.path == "/":
            return {"title": "qdrant - vector search engine", "version": self.version}
        if key != self.key:
            raise Refusal(401, "Invalid API key")
        if len(request.body) > _REQUEST_BYTES:
            raise Refusal(400, "The payload is too large")
        name, call = re.fullmatch(r"/collections/([^/]+)(.*)", request.path).groups()
        try:
            with self._lock:
                result = self._on_collection(f"{request.method} {call}".strip(), name, request.body)
        except ValidationError as error:
            raise Refusal(400, str(error)) from None
        return {"result": result, "status": "ok", "time": 0.0}

    def _on_collection(self, call, name, body):
        local, exists = self.local, self.local.collection_exists(name)
        if call == "GET /exists":
            return {"exists": exists}
        if call == "PUT":
            if exists:
                raise Refusal(409, f"Collection `{name}` already exists!")
            new = models.CreateCollection.model_validate_json(body)
            self.indexes[name] = {}
            return local.create_collection(
                name, new.vectors, new.sparse_vectors, metadata=new.metadata
            )
        if call == "DELETE":
            return exists and local.delete_collection(name)
        if not exists:
            raise Refusal(404, f"Collection `{name}` doesn't exist!")
        indexes = self.indexes.setdefault(name, {})
        if unindexed := set(re.findall(r'"key":\s*"(\w+)"', body.decode())) - set(indexes):
            raise Refusal(400, f"Index required but not found for {unindexed}")
        if re.search(rb'"points":\s*\[\]', body):
            raise Refusal(400, "Bad request: Empty update request")
        match call:
            case "GET":
                about = {"payload_schema": indexes, "status": self.status}
                return local.get_collection(name).model_copy(update=about)
            case "PATCH":
                if models.UpdateCollection.model_validate_json(body).optimizers_config:
                    self.status = models.CollectionStatus.GREEN
                return True
            case "PUT /index":
                new = models.CreateFieldIndex.model_validate_json(body)
                indexes[new.field_name] = models.PayloadIndexInfo(
                    data_type=new.field_schema.type.value, params=new.field_schema, points=0
                )
                return {"operation_id": 0, "status": "completed"}
            case "PUT /points":
                new = models.PointsList.model_validate_json(body)
                return local.upsert(name, new.points, update_mode=new.update_mode)
            case "POST /points/delete":
                return local.delete(name, TypeAdapter(models.PointsSelector).validate_json(body))
            case "POST /points/query/batch":
                batch = models.QueryRequestBatch.model_validate_json(body)
                # Local mode is always exact, and warns if it is asked to be.
                searches = [each.model_copy(update={"params": None}) for each in batch.searches]
                return local.query_batch_points(name, searches)
            case "POST /points/count":
                return local.count(name, models.CountRequest.model_validate_json(body).filter)
            case "POST /points/scroll":
                page = models.ScrollRequest.model_validate_json(body)
                points, offset = local.scroll(
                    name, page.filter, page.limit, offset=page.offset, with_payload=False
                )
                return {"points": points, "next_page_offset": offset}
        raise Refusal(405, f"The stand-in does not know {call}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        connections = self.server.stand_in._connections
        connections.add(self.connection)
        with suppress(OSError):
            super().handle()
        connections.discard(self.connection)

    def respond(self):
        path, _, query = self.path.partition("?")
        length = int(self.headers.get("content-length", 0))
        request = Request(self.command, path, query, self.rfile.read(length))
        status, headers = 200, {}
        try:
            answer = self.server.stand_in.answer(request, self.headers.get("api-key"))
            content = answer if isinstance(answer, bytes) else to_json(answer)
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers
            content = json.dumps({"status": {"error": refusal.reason}}).encode()
        if status is None:
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in (headers | {"content_length": len(content)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *arguments):
        pass
