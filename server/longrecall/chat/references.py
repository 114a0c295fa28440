"""Resolves the `item_reference` items by which a Responses client may resend a reply."""

from collections.abc import Sequence

from sqlalchemy import Connection

from longrecall.formats.openai_responses import item_of
from longrecall.log import refs, tombstones
from longrecall.log.users import UserRow
from longrecall.messages import Message


def resolved(
    db: Connection, user: UserRow, session: str | None, said: Sequence[Message]
) -> tuple[list[Message], bool]:
    """Puts the stored reply in the place of each that is given by reference.

    It also returns whether the references may be passed on, which they may not once the user has
    deleted anything. One that the log does not know is then left out, as it may name that.
    """
    named = [_referenced(message) for message in said]
    if not any(named):
        return list(said), True
    asked = {user.hash(each.content_hash) for each in said if each.role == "user"}
    replies: dict[str, Message] = {}
    for candidate in [session] if session else refs.sessions_with(db, user, asked):
        stored = [ref for ref in refs.ending(db, user, candidate) if ref.role == "assistant"]
        for reply in refs.messages_of(db, stored).values():
            replies |= dict.fromkeys(_item_ids(reply), reply)
    has_deleted = tombstones.any_of(db, user)
    kept = [
        replies.get(id, message) if id else message
        for message, id in zip(said, named, strict=True)
        if not (id and has_deleted and id not in replies)
    ]
    return kept, not has_deleted


def _referenced(message: Message) -> str | None:
    items = (item_of(part) for part in message.parts if part["type"] == "item")
    return next((str(i.get("id")) for i in items if i.get("type") == "item_reference"), None)


def _item_ids(reply: Message) -> set[str]:
    holders = [*reply.parts, *(call.model_extra or {} for call in reply.tool_calls or ())]
    return {str(item_of(holder).get("id")) for holder in holders}
