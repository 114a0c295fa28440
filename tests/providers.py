"""What tests/upstream.py answers in the Responses and Anthropic protocols, and what it refuses."""

import itertools
import json
import re

_BLOCKS = {
    "text": {"text", "citations"},
    "image": {"source"},
    "document": {"source", "title", "citations"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}
_ITEMS = {
    "message": {"role", "content", "phase"},
    "reasoning": {"summary", "encrypted_content", "content"},
    "web_search_call": {"action"},
    "function_call": {"call_id", "name", "arguments"},
    "function_call_output": {"call_id", "output"},
}
_PARTS = {"input_text", "input_image", "input_file"}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def items_of(input):
    return [{"role": "user", "content": input}] if isinstance(input, str) else input


def _unknown(fields, known):
    return {name for name, value in fields.items() if value is not None} - known


def fault_in_messages(messages, system=None):
    """Why Anthropic, or Bedrock, would refuse these, or None."""
    unanswered, used = set(), set()
    if json.dumps([messages, system]).count('"cache_control": {') > 4:
        return "at most four blocks may have cache_control"
    for message, role in zip(messages, itertools.cycle(["user", "assistant"])):
        if message.keys() != {"role", "content"} or message["role"] != role:
            return "roles must alternate from the user, with no other field"
        if not (blocks := blocks_of(message["content"])):
            return "a message is empty"
        for block in blocks:
            if _unknown(block, _BLOCKS.get(block["type"], set()) | {"type", "cache_control"}):
                return f"unknown type or field in {block['type']}"
            if not block.get("text", "other").strip():
                return "a text is blank"
        if {block.get("tool_use_id") for block in blocks[: len(unanswered)]} != unanswered:
            return "each tool_use must be answered at the start of the next message"
        if any(block["type"] == "tool_result" for block in blocks[len(unanswered) :]):
            return "a tool_result has no tool_use"
        calls = [block for block in blocks if block["type"] == "tool_use"]
        unanswered = {call["id"] for call in calls if re.fullmatch(r"[\w-]+", call["id"])}
        if len(unanswered - used) < len(calls) or any(type(c["input"]) is not dict for c in calls):
            return "tool_use ids must be plain and unique, and inputs objects"
        used |= unanswered
    return "a tool_use has no result" if unanswered else None


def fault_in_items(items):
    """Why OpenAI would refuse these, or None."""
    unanswered = set()
    for item, following in itertools.pairwise([*items, {}]):
        kind, content = item.get("type", "message"), item.get("content")
        if _unknown(item, _ITEMS.get(kind, set()) | {"type", "id", "status"}):
            return f"unknown type or field in {kind}"
        if kind == "message" and isinstance(content, list):
            allowed = {"output_text", "refusal"} if item["role"] == "assistant" else _PARTS
            if any(part["type"] not in allowed or "cache_control" in part for part in content):
                return "a part does not suit its role"
        if kind == "reasoning" and following.get("role", following and "assistant") != "assistant":
            return "reasoning was provided without its required following item"
        if kind == "function_call_output" and item["call_id"] not in unanswered:
            return "no call was found for an output"
        unanswered ^= {item["call_id"]} if "call_id" in item else set()
    return "no output was found for a call" if unanswered else None


def _pieces(text):
    return re.findall(".{1,5}", text, re.DOTALL) if isinstance(text, str) else text


def message_events(fields, number):
    """Yields the events of an Anthropic message, and returns it whole."""
    usage = {"input_tokens": 11, "output_tokens": 7}
    whole = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "m"}
    whole |= {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    yield {"type": "message_start", "message": whole}
    blocks = []

    def block(start, field, delta, text):
        at = {"index": len(blocks)}
        yield {"type": "content_block_start", "content_block": start} | at
        pieces = []
        for piece in _pieces(text):
            pieces.append(piece)
            yield {"type": "content_block_delta", "delta": {"type": delta, field: piece}} | at
        said = {field: "".join(pieces)} if field in start else {"input": json.loads(text)}
        if field == "thinking":
            said["signature"] = "SEALED"
            signed = {"type": "signature_delta", "signature": "SEALED"}
            yield {"type": "content_block_delta", "delta": signed} | at
        blocks.append(start | said)
        yield {"type": "content_block_stop"} | at

    if thought := fields.get("reasoning_content"):
        start = {"type": "thinking", "thinking": "", "signature": ""}
        yield from block(start, "thinking", "thinking_delta", thought)
    if text := fields.get("content"):
        yield from block({"type": "text", "text": ""}, "text", "text_delta", text)
    for call in fields.get("tool_calls", ()):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        start = {"type": "tool_use", "id": call["id"], "name": name, "input": {}}
        yield from block(start, "partial_json", "input_json_delta", arguments)
    end = {"stop_reason": "tool_use" if "tool_calls" in fields else "end_turn"}
    yield {"type": "message_delta", "delta": end, "usage": usage}
    yield {"type": "message_stop"}
    return whole | end | {"content": blocks}


def response_events(fields, number):
    """Yields the events of a response, and returns it whole."""
    usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "m"}
    whole |= {"output": [], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    yield {"type": "response.created", "response": whole | {"status": "in_progress"}}
    output = []

    def event(kind, **members):
        return {"type": f"response.{kind}", "output_index": len(output)} | members

    def done(item):
        yield event("output_item.done", item=item)
        output.append(item)

    if fields.get("reasoning_content"):
        item = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        yield event("output_item.added", item=item)
        yield from done(item | {"encrypted_content": "SEALED"})
    if text := fields.get("content"):
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
        part = {"type": "output_text", "text": "", "annotations": []}
        at = {"item_id": item["id"], "content_index": 0}
        yield event("output_item.added", item=item | {"status": "in_progress"})
        yield event("content_part.added", part=part, **at)
        for piece in _pieces(text):
            part = part | {"text": part["text"] + piece}
            yield event("output_text.delta", delta=piece, logprobs=[], **at)
        yield from done(item | {"status": "completed", "content": [part]})
    for call in fields.get("tool_calls", ()):
        item = {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]}
        item |= call["function"]
        yield event("output_item.added", item=item | {"arguments": ""})
        yield event("function_call_arguments.delta", item_id=item["id"], delta=item["arguments"])
        yield from done(item | {"status": "completed"})
    whole = whole | {"output": output, "status": "completed", "usage": usage}
    yield {"type": "response.completed", "response": whole}
    return whole
