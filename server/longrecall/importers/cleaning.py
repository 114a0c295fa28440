"""Takes out of a text what nobody said: citation marks, reasoning and a program's own markup."""

import re
from typing import Any

from longrecall.messages import Message


def elements(names: str, attributes: str = "") -> re.Pattern[str]:
    """Matches a whole element, as the groups name, attributes and content.

    It stops at the next tag of that name, so a tag that is only mentioned matches nothing.
    """
    return re.compile(
        rf"<({names})(?=[\s>])({attributes}[^<>]*+)>((?:[^<]++|<(?!/?\1[\s>]))*+)</\1>\s*"
    )


_MARK = re.compile(r" ?【[^【】†\n]{1,40}†[^【】\n]{0,300}】")
_HIDDEN = elements("antThinking"), elements("details", ' type="(?:reasoning|tool_calls)"')
_ARTIFACT = elements("antArtifact")
_TITLE = re.compile(r'\btitle="([^"]*)"')


def clean_reply(text: str) -> str:
    """Returns an assistant's text as the user read it."""
    cleaned = _MARK.sub("", text) if "†" in text else text
    if "<" in text:
        for hidden in _HIDDEN:
            cleaned = hidden.sub("", cleaned)
        cleaned = _ARTIFACT.sub(_artifact, cleaned)
        cleaned = Message.model_construct(role="assistant", content=cleaned).text
    return text if cleaned == text else cleaned.strip()


def document(name: object, text: str) -> str:
    """Returns the text of an attachment, an artifact or a canvas under its name."""
    return f"[{name}]\n{text}" if name else text


def texts_of(content: Any) -> list[str]:
    """Returns the texts of a string or a list of parts, without reasoning and tool use."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"thought": True} | {"type": "reasoning" | "thinking" | "tool_result"}:
                pass
            case str(text) | {"text": str(text)} | {"text": {"value": str(text)}}:
                texts.append(text)
            case {"type": "image" | "input_image" | "image_url" | "image_file"}:
                texts.append("[image]")
    return texts


def joined(texts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))


def _artifact(found: re.Match[str]) -> str:
    title = _TITLE.search(found[2])
    return document(title and title[1], found[3].strip("\n")) + "\n\n"
