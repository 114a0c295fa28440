"""The language model that agents are tested against."""

import json
import uuid
from contextlib import contextmanager

from tests.upstream import upstream


@contextmanager
def language_model():
    with upstream() as llm:

        class Closing(llm.RequestHandlerClass):
            def end_headers(self):
                # The frameworks share their clients between event loops, and never close them.
                self.send_header("Connection", "close")
                super().end_headers()

        llm.RequestHandlerClass = Closing
        yield llm


def answer(body):
    """Reasons, and then calls the tool `tide` twice if the question ends with that word."""
    last, thought = messages_of(body)[-1], {"reasoning_content": "Let me see."}
    names = [tool.get("function", tool)["name"] for tool in body.get("tools") or ()]
    if last.get("role") == "user" and text_of(last).endswith("tide?"):
        return thought | {"tool_calls": [call("tide", port="Hull"), call("tide", port="Leith")]}
    if handoff := next((name for name in names if name.startswith("transfer_")), None):
        return thought | {"tool_calls": [call(handoff)]}
    if output := next((name for name in names if name in ("final_result", "Advice")), None):
        return thought | {"tool_calls": [call(output, text="Noted.")]}
    return thought | {"content": f"Reply {uuid.uuid4().hex[:8]}."}


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def messages_of(body):
    return body.get("messages") or body["input"]


def text_of(message):
    content = message.get("content") or message.get("output") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)
