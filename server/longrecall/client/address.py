"""Which server a client calls, and with which key."""

import ipaddress
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

from longrecall.errors import SetupError, Unauthorized, Unavailable
from longrecall.folder import DataFolder


class Address(NamedTuple):
    url: str
    key: str

    def __repr__(self) -> str:
        return f"Address({self.url!r})"


def chosen_url(url: str | None, data: str | Path | None) -> str | None:
    """A URL that is given comes first, then a folder that is given, then LONGRECALL_URL."""
    return url or (None if data else os.getenv("LONGRECALL_URL"))


def locate(url: str | None, key: str | None, folder: DataFolder) -> Address:
    """Takes a missing URL or key from the data folder, whose key is for local servers only."""
    if not (url := url or folder.server_url()):
        raise Unavailable(
            f"No server runs on {folder.path}. Start one with `longrecall serve`, "
            "or name another in LONGRECALL_URL."
        )
    parts = _parsed(url)
    url = parts._replace(path=quote(parts.path.rstrip("/"), safe="/%")).geturl()
    if not key and (_is_loopback(parts.hostname or "") or url == folder.server_url()):
        key = folder.admin_key()
    if not key:
        raise Unauthorized(
            f"There is no key for {url}. Set LONGRECALL_API_KEY to what "
            "`longrecall key` prints on that server."
        )
    if not re.fullmatch(r"[^\x00-\x1f\x7f]+", key := key.strip()):
        raise Unauthorized("The key is blank, or holds a control character. Copy it again.")
    return Address(url, key)


def _parsed(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        plain = parts.netloc.isascii() and not (parts.username or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return parts
    except ValueError:
        pass
    raise SetupError("The server's URL must be like http://127.0.0.1:8765 or https://example.org.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
