"""Cursors, which mark a place in a list that later writes cannot shift."""

import base64

from longrecall.errors import InvalidInput
from longrecall.log import messages
from longrecall.messages import SortKey

_BAD_CURSOR = 'This is no cursor. Pass the "next" of a page as after, or its "previous" as before.'


def cursor_of(*place: int | str) -> str:
    """Encodes it so that it is safe in a URL, whatever id it holds."""
    return base64.b16encode(" ".join(map(str, place)).encode()).decode()


def id_in(cursor: str | None) -> str:
    try:
        return base64.b16decode(cursor or "").decode()
    except ValueError:
        raise InvalidInput(_BAD_CURSOR) from None


def number_and_id_in(cursor: str) -> tuple[int, str]:
    number, _, id = id_in(cursor).partition(" ")
    return _number(number), id


def sort_key_in(cursor: str | None) -> SortKey:
    if not cursor:
        return messages.START
    time, sequence = number_and_id_in(cursor)
    return SortKey(time, _number(sequence))


def _number(text: str) -> int:
    try:
        if abs(number := int(text)) < 2**63:
            return number
    except ValueError:
        pass
    raise InvalidInput(_BAD_CURSOR)
