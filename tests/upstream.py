"""A small model server on loopback, for all three protocols. It refuses what providers refuse.

    with upstream() as llm:
        Settings(llm_url=llm.url, llm_model="chat")
        llm.answer = lambda body: "Hello."
        llm.requests  # The bodies that it has accepted.

`answer` returns text, a message's fields, a `Failure`, or an iterator of a stream's pieces of text,
which may raise `Drop`.
"""

import itertools
import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests import providers

_FIELDS = {
    "system": {"content", "name"},
    "developer": {"content", "name"},
    "user": {"content", "name"},
    "assistant": {"content", "name", "tool_calls", "refusal"},
    "tool": {"content", "tool_call_id"},
    "function": {"content", "name"},
}
_OF_ANY_ROLE = {"role", "reasoning_content", "cache_control", "function_call"}
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


def fault_in(messages):
    """Why OpenAI would refuse these messages, or None."""
    unanswered = set()
    for number, message in enumerate(messages):
        role, content, calls = (
            message.get("role"),
            message.get("content"),
            message.get("tool_calls"),
        )
        where = f"messages[{number}]"
        if (
            role not in _FIELDS
            or {k for k in message if message[k] is not None} - _FIELDS[role] - _OF_ANY_ROLE
        ):
            return f"{where}: unknown role or field"
        if (
            content == []
            or calls == []
            or (content is None and not (calls or message.get("function_call")))
        ):
            return f"{where}: content or tool_calls is null or empty"
        if (
            isinstance(content, list)
            and role != "user"
            and {p["type"] for p in content} - {"text", "thinking"}
        ):
            return f"{where}: only a user message may hold parts other than text"
        names = [call["function"]["name"] for call in calls or () if call["type"] == "function"]
        if not all(_NAME.fullmatch(name) for name in [message.get("name", "a"), *names]):
            return f"{where}: a name does not match {_NAME.pattern}"
        if role == "tool":
            if message.get("tool_call_id") not in unanswered:
                return f"{where}: a tool message must answer a preceding call, once"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return f"{where}: each tool call must be followed by its result"
        elif calls and len(unanswered := {call["id"] for call in calls}) < len(calls):
            return f"{where}: two tool calls have one id"
    return "each tool call must be followed by its result" if unanswered else None


def disorder_in(messages):
    """Why a provider that is strict about the order of roles would refuse these, or None."""
    follows = {
        "user": (None, "assistant"),
        "assistant": ("user", "tool"),
        "tool": ("assistant", "tool"),
    }
    last = None
    for number, message in enumerate(messages):
        role, content = message["role"], message["content"]
        if role in ("system", "developer") and last is None:
            continue
        if last not in follows.get(role, ()):
            return f"messages[{number}]: {role} may not follow {last}"
        parts = content if isinstance(content, list) else [{"text": content or ""}]
        blank = any(not part.get("text", "media").strip() for part in parts)
        if blank and role != "tool" and not message.get("tool_calls"):
            return f"messages[{number}]: a text is blank"
        last = role
    return None


class Drop(Exception):
    """Closes the connection in mid-answer."""


@dataclass
class Failure:
    status: int
    message: str = "It failed."
    headers: dict = field(default_factory=dict)


class Upstream(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers = [], []
        self.others = []
        """The method, target and body of each call that is no chat and no list of models."""
        self.inputs = []
        """For each Responses request, all items that the model reads, earlier ones included."""
        self.held = {}
        """The items of each response and of those before it, by its id."""
        self.query = ""
        self.answer = lambda body: f"This is reply {len(self.requests)}."


@contextmanager
def upstream():
    with Upstream() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(Drop, ConnectionError):
            super().handle()

    def do_GET(self):
        self.server.headers.append(self.headers)
        if self.path != "/v1/models":
            return self._other(b"")
        model = {"id": "chat", "object": "model", "created": 0, "owned_by": "tests"}
        return self._send(200, {"object": "list", "data": [model]})

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.headers.append(self.headers)
        path = self.path.removesuffix("?beta=true")
        if path in ("/v1/messages/count_tokens", "/v1/responses/input_tokens"):
            self.server.others.append((self.command, self.path, data))
            return self._send(200, {"object": "response.input_tokens", "input_tokens": len(data)})
        if path in ("/v1/messages", "/v1/responses"):
            return self._take_turn(path, json.loads(data))
        if self.path != "/v1/chat/completions" + self.server.query:
            return self._other(data)
        body = json.loads(data)
        if not body.get("model") or not body.get("messages") or "longrecall" in body:
            return self._fail(Failure(400, "Send model and messages, and no unknown argument."))
        if fault := fault_in(body["messages"]):
            return self._fail(Failure(400, fault))
        self.server.requests.append(body)
        answer = self.server.answer(body)
        if isinstance(answer, Failure):
            return self._fail(answer)
        head = {"id": "chatcmpl-1", "created": 0, "model": body["model"]}
        reason = "tool_calls" if isinstance(answer, dict) and "tool_calls" in answer else "stop"
        if body.get("stream"):
            return self._stream(body, head | {"object": "chat.completion.chunk"}, answer, reason)
        fields = answer if isinstance(answer, dict) else {"content": "".join(answer)}
        message = {"role": "assistant", "content": None, "refusal": None} | fields
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        whole = {"object": "chat.completion", "choices": choices, "usage": _USAGE}
        return self._send(200, head | whole)

    def _take_turn(self, path, body):
        server, items = self.server, []
        if path == "/v1/messages":
            fault = providers.fault_in_messages(body["messages"], body.get("system"))
        else:
            earlier = body.get("previous_response_id")
            known = {item.get("id"): item for held in server.held.values() for item in held}
            items = [*(server.held[earlier] if earlier else ()), *providers.items_of(body["input"])]
            items = [known[i["id"]] if i.get("type") == "item_reference" else i for i in items]
            fault = providers.fault_in_items(items)
            server.inputs.append(items)
        if fault or "longrecall" in body:
            return self._fail(Failure(400, fault or "Unknown argument."))
        server.requests.append(body)
        if isinstance(answer := server.answer(body), Failure):
            return self._fail(answer)
        write = providers.response_events if items else providers.message_events
        events = write(
            answer if isinstance(answer, dict) else {"content": answer}, len(server.requests)
        )
        if body.get("stream"):
            self._begin_stream()
        try:
            for number in itertools.count():
                event = next(events) | {"sequence_number": number}
                if whole := event.get("response"):
                    server.held[whole["id"]] = items + whole["output"]
                if body.get("stream"):
                    self._chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        except StopIteration as end:
            return self._chunk(b"") if body.get("stream") else self._send(200, end.value)

    def _other(self, data):
        self.server.others.append((self.command, self.path, data))
        if not self.path.startswith(("/v1/embeddings", "/v1/audio/", "/v1/files", "/v1/models/")):
            return self._fail(Failure(404))
        vector = {"object": "embedding", "index": 0, "embedding": [0.5]}
        return self._send(200, {"object": "list", "data": [vector], "text": "Heard."})

    def _begin_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def _stream(self, body, head, answer, reason):
        self._begin_stream()
        for delta in _deltas(answer):
            self._event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        self._event(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        if body.get("stream_options", {}).get("include_usage"):
            self._event(head | {"choices": [], "usage": _USAGE})
        self._chunk(b"data: [DONE]\n\n")
        self._chunk(b"")

    def _event(self, event):
        self._chunk(f"data: {json.dumps(event)}\n\n".encode())

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def _fail(self, failure):
        error = {"message": failure.message, "type": "invalid_request_error"}
        self._send(failure.status, {"error": error}, failure.headers)

    def _send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | dict(headers)).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _deltas(answer):
    fields = answer if isinstance(answer, dict) else {"content": answer}
    content = fields.get("content") or ""
    yield {"role": "assistant"}
    for piece in re.findall(r"\s*\S+|\s+", content) if isinstance(content, str) else content:
        yield {"content": piece}
    for index, call in enumerate(fields.get("tool_calls", ())):
        function = call["function"]
        yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
        for piece in re.findall(".{1,5}", function["arguments"], re.DOTALL):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
