"""Gemini's part of Google Takeout: activities, newest first, each a prompt and a reply."""

import re
from html.parser import HTMLParser
from typing import Any

from longrecall.importers.conversation import Fields, Skipped

_PROMPTED = re.compile(r"Prompted:?\s")
_OTHER_ACTIVITY = re.compile(r"(Used|Created|Selected|Gave|Cleared|Added)\s")
_CHAT = re.compile(r"(?:gemini\.google\.com/app|bard\.google\.com/chat)/(?:c/)?(\w+)")
_BLOCKS = {"p", "div", "pre", "ul", "ol", "table", "blockquote", "hr", *(f"h{n}" for n in "123456")}
_OPENINGS = {"br": "\n", "tr": "\n", "li": "\n- "} | dict.fromkeys(_BLOCKS, "\n\n")
_CLOSINGS = {"td": " | ", "th": " | "} | dict.fromkeys(_BLOCKS, "\n\n")


def fits(activity: Fields) -> bool:
    return {"header", "title", "time"} <= activity.keys() and "role" not in activity


def convert(activity: Any) -> list[Fields]:
    if not (isinstance(activity, dict) and fits(activity)) or not re.search(
        "Gemini|Bard", f"{activity['header']} {activity.get('products')}"
    ):
        raise Skipped("activity in other Google products")
    title, reply = str(activity["title"]), _reply(activity.get("safeHtmlItem"))
    if prompted := _PROMPTED.match(title):
        title = title[prompted.end() :]
    elif not reply or _OTHER_ACTIVITY.match(title):
        # In other languages the title opens with other words, and only its reply shows a prompt.
        raise Skipped("activity that is no prompt")
    chat = _CHAT.search(f"{activity.get('titleUrl')} {activity.get('details')}")
    time = activity["time"]
    shared = {"session": f"gemini-{chat[1] if chat else str(time)[:10]}", "timestamp": time}
    texts = {"user": title.strip(), "assistant": reply}
    return [shared | {"role": role, "content": text} for role, text in texts.items() if text]


def _reply(items: Any) -> str:
    parser = _Text()
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict):
            parser.feed(f"{item.get('html') or ''}<p>")
    parser.close()
    text = re.sub(r"(?m)^- \n+", "- ", "".join(parser.pieces).replace(" | \n", "\n"))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.pieces.append(_OPENINGS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self.pieces.append(_CLOSINGS.get(tag, ""))

    def handle_data(self, data: str) -> None:
        if data != "\n":
            self.pieces.append(data)

    def parse_marked_section(self, i: int, report: object = True) -> int:
        """Before Python 3.13.4, a malformed `<![` raises an AssertionError."""
        return i + 3
