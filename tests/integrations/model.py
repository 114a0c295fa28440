"""A language model on loopback that speaks chat completions, Responses and Anthropic Messages.

It answers a question that names the tide with two parallel calls of the tool `tide`.
"""

import json
import uuid
from contextlib import contextmanager

from tests.upstream import Failure, _Handler, fault_in, upstream


@contextmanager
def language_model():
    """Its `requests` are chat requests. A Responses request has its items in `input` too."""
    with upstream() as llm:
        llm.RequestHandlerClass = _AnyProtocol
        yield llm


def answer(body):
    last, names = body["messages"][-1], [tool.get("function", tool)["name"] for tool in tools(body)]
    if last["role"] == "user" and text_of(last).endswith("tide?"):
        return {"tool_calls": [call("tide", port="Hull"), call("tide", port="Leith")]}
    if handoff := next((name for name in names if name.startswith("transfer_")), None):
        return {"tool_calls": [call(handoff)]}
    if output := next((name for name in names if name in ("final_result", "Advice")), None):
        return {"tool_calls": [call(output, text="Noted.")]}
    return f"Reply {uuid.uuid4().hex[:8]}."


def tools(body):
    return body.get("tools") or []


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


class _AnyProtocol(_Handler):
    def end_headers(self):
        # The frameworks never close their clients, whose open connections would be warnings.
        self.send_header("Connection", "close")
        super().end_headers()

    def _other(self, data):
        if self.path == "/v1/responses":
            return self._respond(json.loads(data))
        if self.path == "/v1/messages":
            return self._message(json.loads(data))
        return super()._other(data)

    def _message(self, body):
        self.server.requests.append(body)
        head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "model": body["model"]}
        content = [{"type": "text", "text": self.server.answer(body)}]
        self._send(200, head | {"role": "assistant", "content": content, "stop_reason": "end_turn"})

    def _respond(self, body):
        body["messages"] = _as_chat(body["input"])
        if fault := fault_in(body["messages"]):
            return self._fail(Failure(400, fault))
        self.server.requests.append(body)
        if isinstance(answer := self.server.answer(body), Failure):
            return self._fail(answer)
        head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "created_at": 1}
        head |= {"model": body["model"], "status": "in_progress", "output": []}
        whole = head | {"status": "completed", "output": _output(answer)}
        if not body.get("stream"):
            return self._send(200, whole)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self._event({"type": "response.created", "response": head})
        for index, item in enumerate(whole["output"]):
            self._event({"type": "response.output_item.added", "output_index": index, "item": item})
            for part in item.get("content", ()):
                where = {"item_id": item["id"], "output_index": index, "content_index": 0}
                self._event({"type": "response.output_text.delta", "delta": part["text"]} | where)
            self._event({"type": "response.output_item.done", "output_index": index, "item": item})
        self._event({"type": "response.completed", "response": whole})
        return self._chunk(b"")


def _as_chat(items):
    messages = []
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if item.get("type") == "function_call":
            if not (messages and "tool_calls" in messages[-1]):
                messages.append({"role": "assistant", "tool_calls": []})
            messages[-1]["tool_calls"].append(call(item["name"]) | {"id": item["call_id"]})
        elif item.get("type") == "function_call_output":
            result = {"tool_call_id": item["call_id"], "content": item["output"]}
            messages.append({"role": "tool"} | result)
        elif "role" in item:
            messages.append({"role": item["role"], "content": text_of(item)})
    return messages


def _output(answer):
    def item(type, **fields):
        return {"type": type, "id": f"{type}_{uuid.uuid4().hex}", **fields}

    reasoning = item("reasoning", summary=[], encrypted_content="sealed")
    if isinstance(answer, str):
        content = [{"type": "output_text", "text": answer, "annotations": []}]
        return [reasoning, item("message", role="assistant", status="completed", content=content)]
    calls = answer["tool_calls"]
    return [reasoning, *(item("function_call", call_id=c["id"], **c["function"]) for c in calls)]
