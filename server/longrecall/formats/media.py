"""Puts an image or a file of one format into another."""

import re
from typing import NamedTuple

from longrecall.messages import MEDIA_PARTS, Format, Part

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("image", "document"), "anthropic"),
    **dict.fromkeys(("input_image", "input_file", "computer_screenshot"), "responses"),
}
_DATA_URL = re.compile(r"data:([^;,]+)(?:;[^;,]+)*?;base64,")
_PDF = "application/pdf"
_OF_ANTHROPIC = {"image": ("image/jpeg", "image/png", "image/gif", "image/webp"), "file": (_PDF,)}


class _Source(NamedTuple):
    url: str = ""
    """An address, or the data itself."""
    file_id: str = ""
    """The id of a file that OpenAI holds."""
    name: str = ""
    detail: str = ""


def converted(part: Part, format: Format) -> Part | None:
    """Returns None if the format has no way to carry it."""
    if _FORMATS.get(part["type"], "openai") == format:
        return part
    source, kind = _source_of(part), MEDIA_PARTS[part["type"]]
    if kind not in ("image", "file") or not (source.url or source.file_id):
        return None
    write = {"openai": _for_openai, "anthropic": _for_anthropic, "responses": _for_responses}
    return write[format](kind, source)


def named(part: Part) -> Part:
    """Returns the text that stands for a part which is not shown."""
    kind = MEDIA_PARTS.get(part["type"]) or re.sub(r"\W+", "_", part["type"])[:40]
    return {"type": "text", "text": f"[{kind}]"}


def _source_of(part: Part) -> _Source:
    fields = part.get(part["type"]) or part.get("source") or part
    if not isinstance(fields, dict):
        fields = {"url": fields}

    def first(*names: str) -> str:
        return next((fields[name] for name in names if isinstance(fields.get(name), str)), "")

    url = first("url", "image_url", "file_url", "file_data")
    if fields.get("type") == "base64":
        url = f"data:{first('media_type')};base64,{first('data')}"
    # A file that was uploaded to Anthropic is of no use to OpenAI.
    file_id = "" if "source" in part else first("file_id")
    return _Source(url, file_id, first("filename"), first("detail"))


def _for_openai(kind: str, source: _Source) -> Part | None:
    if kind == "image":
        detail = {"detail": source.detail} if source.detail in ("low", "high") else {}
        image = {"type": "image_url", "image_url": {"url": source.url} | detail}
        return image if source.url else None
    file = _file(source)
    return None if "file_url" in file else {"type": "file", "file": file}


def _for_responses(kind: str, source: _Source) -> Part:
    if kind == "file":
        return {"type": "input_file"} | _file(source)
    image = {"image_url": source.url} if source.url else {"file_id": source.file_id}
    return {"type": "input_image", "detail": source.detail or "auto"} | image


def _file(source: _Source) -> dict[str, str]:
    if source.url.startswith(("http://", "https://")):
        return {"file_url": source.url}
    if source.url:
        return {"filename": source.name or "document.pdf", "file_data": source.url}
    return {"file_id": source.file_id}


def _for_anthropic(kind: str, source: _Source) -> Part | None:
    if source.url.startswith(("http://", "https://")):
        held = {"type": "url", "url": source.url}
    elif (data := _DATA_URL.match(source.url)) and data[1] in _OF_ANTHROPIC[kind]:
        held = {"type": "base64", "media_type": data[1], "data": source.url[data.end() :]}
    else:
        return None
    return {"type": "image" if kind == "image" else "document", "source": held}
