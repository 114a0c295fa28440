"""Resolves the `item_reference` items by which a Responses client may resend a reply.

None is passed on. The provider would look it up among the items of all our users, deleted or not.
"""

from collections.abc import Sequence

from sqlalchemy import Connection

from longrecall.chat.chains import entries_of
from longrecall.errors import NotFound
from longrecall.formats.openai_responses import REFERENCE, item_of
from longrecall.log import refs, tombstones
from longrecall.log.users import UserRow
from longrecall.messages import Message


def resolved(
    db: Connection, user: UserRow, session: str | None, said: Sequence[Message]
) -> tuple[list[Message], bool]:
    """Puts the stored reply in the place of each that is given by reference.

    It also returns whether the messages are still as they were given. A reference that the log
    does not know is refused, or left out if it may name something that the user has deleted.
    """
    named = [_references(message) for message in said]
    if not (wanted := {id for ids in named for id in ids}):
        return list(said), True
    asked = {user.hash(each.content_hash) for each in said if each.role == "user"}
    # A client may have copied the conversation from another session.
    sessions = dict.fromkeys(filter(None, [session, *refs.sessions_with(db, user, asked)]))
    replies = _replies(db, user, list(sessions), wanted)
    if wanted - replies.keys() and not tombstones.any_of(db, user):
        raise NotFound(
            "input: an item_reference names no reply that is stored in this conversation. Send "
            'the item itself, as most clients do with OpenAI\'s "store": false.',
            code="item_not_found",
            param="input",
        )
    kept: list[Message] = []
    for message, ids in zip(said, named, strict=True):
        stored = {replies[id].id: replies[id] for id in ids if id in replies}
        kept += stored.values() if ids else [message]
    return kept, False


def _replies(
    db: Connection, user: UserRow, sessions: Sequence[str], wanted: set[str]
) -> dict[str, Message]:
    """Returns the replies that hold these items, by the item's id."""
    replies: dict[str, Message] = {}
    for session in sessions:
        for reply in (entry.message for entry in entries_of(db, user, session)):
            if reply.role == "assistant" and (ids := wanted & _item_ids(reply)):
                # A client may go back to a branch that a later request has superseded.
                current = reply.model_copy(update={"superseded": False, "interrupted": False})
                replies |= dict.fromkeys(ids, current)
            if len(replies) == len(wanted):
                return replies
    return replies


def _references(message: Message) -> list[str]:
    items = (item_of(part) for part in message.parts if part["type"] == "item")
    return [str(item.get("id")) for item in items if item.get("type") == REFERENCE]


def _item_ids(reply: Message) -> set[str]:
    holders = [*reply.parts, *(call.model_extra or {} for call in reply.tool_calls or ())]
    return {str(item_of(holder).get("id")) for holder in holders}
