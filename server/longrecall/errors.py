"""Everything that longrecall raises. `str(error)` names the cause and the remedy."""

import traceback
from typing import Any, ClassVar


class LongrecallError(Exception):
    status: ClassVar[int] = 500

    def __init__(self, detail: str, **facts: Any) -> None:
        super().__init__(detail)
        self.facts = facts
        """Further members of the problem document, such as `tokens_needed`."""


class Unauthorized(LongrecallError):
    """The key is missing, unknown or revoked."""

    status = 401


class Forbidden(LongrecallError):
    """The key is valid, but does not permit this call."""

    status = 403


class NotFound(LongrecallError):
    status = 404


class Conflict(LongrecallError):
    """An id is taken by another message."""

    status = 409


class Erased(LongrecallError):
    """The user was erased while a series of writes, such as an import, was under way."""

    status = 410


class InvalidInput(LongrecallError):
    status = 422


class TooLarge(InvalidInput):
    status = 413


class OverBudget(InvalidInput):
    """What must be in the prompt does not fit; `facts["tokens_needed"]` would."""


class Unavailable(LongrecallError):
    """A store or the server cannot answer now. The same call may be tried again."""

    status = 503


class Overloaded(Unavailable):
    """Too many of this user's messages are waiting to be embedded."""

    status = 429


class UpstreamError(LongrecallError):
    """The language model could not be reached, or gave no usable answer."""

    status = 502


class SetupError(LongrecallError):
    """The data folder, model or stores cannot be used as they are configured."""


def without_text(error: BaseException) -> str:
    """Describes an error for the server's log. A library's own words could quote a message."""
    if isinstance(error, LongrecallError):
        return str(error)
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
