"""Messages for tests, and a count of a prompt that shares no code with the assembler."""

from longrecall.text.tokens import encoding


def user(content, id=None, **fields):
    return {"role": "user", "content": content, "id": id} | fields


def assistant(content, id=None, **fields):
    return {"role": "assistant", "content": content, "id": id} | fields


def call_of(id, arguments="{}"):
    return {"id": id, "type": "function", "function": {"name": "look_up", "arguments": arguments}}


def calling(*calls, id=None, arguments="{}", content=None):
    return assistant(content, id, tool_calls=[call_of(call, arguments) for call in calls])


def result(call, content="Done.", id=None):
    return {"role": "tool", "tool_call_id": call, "content": content, "id": id}


def small_talk(count, start=0):
    """Ids m0, m1, ...; the user has the even ones."""
    return [
        (assistant if n % 2 else user)(f"Remark {n} is about the weather of late.", f"m{n}")
        for n in range(start, start + count)
    ]


def text_of(message):
    content = message["content"] or ""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content


def said_in(messages):
    return "\n".join(map(text_of, messages))


def counted(messages):
    tokens = 3
    for message in messages:
        texts = [message["role"], text_of(message)]
        texts += [message.get("name", ""), message.get("tool_call_id", "")]
        for call in message.get("tool_calls", ()):
            texts += [call["id"], *call["function"].values()]
        tokens += 3 + ("name" in message) + sum(len(encoding().encode(text)) for text in texts)
    return tokens
