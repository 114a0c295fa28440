"""Small exports and lines of logs, shaped as their programs write them."""

import json
import zipfile

START = 1_772_384_400  # 2026-03-01T17:00:00Z
CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"


def turn(id, role, *parts, at=None, kind="text", **fields):
    time = None if at is None else START + at
    content = {"content_type": kind, "parts": list(parts)}
    return {"id": id, "author": {"role": role}, "create_time": time, "content": content} | fields


def chatgpt(id, *turns, left=()):
    """`left` holds (parent, turn) for the branches that are not on the screen."""
    ids = ["root", *(each["id"] for each in turns)]
    nodes = [*left, *zip(ids, turns, strict=False)]
    mapping = {t["id"]: {"parent": parent, "message": t} for parent, t in reversed(nodes)}
    mapping["root"] = {"parent": None, "message": None}
    head = {"title": "A chat", "conversation_id": id, "create_time": START}
    return head | {"mapping": mapping, "current_node": ids[-1]}


def claude_turn(id, sender, text, minute, **fields):
    time = f"2026-03-01T17:{minute:02}:00.000000Z"
    blocks = [{"type": "text", "text": text}]
    said = {"uuid": id, "sender": sender, "text": text, "content": blocks, "created_at": time}
    return said | fields


def claude(id, *turns):
    return {"uuid": id, "name": "A chat", "chat_messages": list(turns)}


def at(second):
    return f"2026-03-01T17:00:{second:02}.000Z"


def claude_line(number, kind, content, **fields):
    links = {"uuid": str(number), "parentUuid": str(number - 1), "sessionId": "s"}
    message = {"message": {"role": kind, "content": content}, "timestamp": at(number)}
    return {"type": kind, "isSidechain": False} | links | message | fields


def codex_line(kind, **payload):
    return {"timestamp": at(0), "type": kind, "payload": payload}


def codex_said(role, text):
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return codex_line("response_item", type="message", role=role, content=[part])


def gemini_line(number, kind, content, **fields):
    return {"id": str(number), "timestamp": at(number), "type": kind, "content": content} | fields


def saved(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, indent=1))
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str | bytes) else json.dumps(value))
    return path


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


KAYAK = chatgpt(
    "c1",
    turn("q1", "user", "My kayak is red.", at=0),
    turn("a1", "assistant", "A fine colour.", at=5),
)
CODEX_START = codex_line("session_meta", id="s", timestamp=at(0), source="cli")
GEMINI_START = {"sessionId": "s", "projectHash": "ab12", "startTime": at(0), "kind": "main"}
