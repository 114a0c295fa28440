"""Makes, finds and revokes the keys that are bound to one user."""

import secrets

from longrecall.errors import InvalidInput, NotFound
from longrecall.fields import Id, checked, moment_at, now
from longrecall.folder import new_secret
from longrecall.log import Log, keys
from longrecall.results import Key, NewKey


class Keyring:
    def __init__(self, log: Log) -> None:
        self._log = log

    def create(
        self, user: str, *, read_only: bool = False, llm: bool = False, system: bool = False
    ) -> NewKey:
        if read_only and (llm or system):
            raise InvalidInput("A read-only key cannot be granted llm or system: both write.")
        key = NewKey(
            id=secrets.token_hex(6),
            user=checked(Id, user, "user"),
            read_only=read_only,
            llm=llm,
            system=system,
            created=moment_at(now()),
            secret=new_secret(),
        )
        with self._log.write(user) as db:
            keys.add(db, key)
        return key

    def list(self, user: str | None = None) -> list[Key]:
        with self._log.read() as db:
            return keys.listed(db, None if user is None else checked(Id, user, "user"))

    def find(self, secret: str) -> Key | None:
        with self._log.read() as db:
            return keys.find(db, secret)

    def revoke(self, id: str) -> None:
        with self._log.write(essential=True) as db:
            if not keys.remove(db, checked(Id, id, "key")):
                raise NotFound("There is no key with this id. `longrecall keys list` shows them.")
