"""Reads a list that the verbs give page by page."""

from collections.abc import Callable, Iterator
from typing import Any

from longrecall import limits


def all_pages(name: str, read_page: Callable[..., Any]) -> Iterator[Any]:
    """Reads every page, and yields the items of its field `name`."""
    after = None
    while True:
        page = read_page(limit=limits.PAGE, after=after)
        yield from getattr(page, name)
        if (after := page.next) is None:
            return
