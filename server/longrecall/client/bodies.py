"""Builds the JSON of the verbs' requests, and unwraps their answers."""

import uuid
from typing import Any

from longrecall import requests, results
from longrecall.client.calls import json_of
from longrecall.fields import checked
from longrecall.messages import Message


def with_id(message: Message) -> dict[str, Any]:
    """The id is given before the first try, so that a second cannot store the message again."""
    time = {"timestamp": message.timestamp.isoformat()} if message.timestamp else {}
    return message.model_dump(exclude_unset=True) | time | {"id": message.id or uuid.uuid4().hex}


def body_of(kind: type[requests.Request], /, **fields: object) -> bytes:
    """Builds a request's JSON. Unknown fields go unchecked, since a newer server may know them."""
    unknown = {name: fields.pop(name) for name in list(fields) if name not in kind.model_fields}
    return json_of(checked(kind, fields).model_dump(mode="json", exclude_unset=True), unknown)


def read_hits(answer: bytes) -> list[results.Hit]:
    return results.Hits.model_validate_json(answer).hits


def read_keys(answer: bytes) -> list[results.Key]:
    return results.Keys.model_validate_json(answer).keys


def read_deleted(answer: bytes) -> int:
    return results.Deleted.model_validate_json(answer).deleted
