import uuid

import pytest

from longrecall import Memory, import_files
from tests.importers.samples import saved


@pytest.fixture(scope="package")
def one_memory(tmp_path_factory):
    with Memory.open(tmp_path_factory.mktemp("data")) as memory:
        yield memory


class Account:
    """A new user, with a folder for the files to import."""

    def __init__(self, memory, folder):
        self.memory, self.folder, self.user = memory, folder, uuid.uuid4().hex

    def load(self, value, name="chat.json"):
        return self.load_path(saved(self.folder / name, value))

    def load_path(self, *paths):
        return import_files(self.memory, self.user, *paths)

    @property
    def messages(self):
        return list(self.memory.export(self.user))

    @property
    def texts(self):
        return [message.text for message in self.messages]

    @property
    def said(self):
        return [(message.role, message.raw_text) for message in self.messages]

    @property
    def current(self):
        return [message.text for message in self.messages if message.current]

    @property
    def titles(self):
        return {session.id: session.title for session in self.memory.sessions(self.user).sessions}


@pytest.fixture
def account(one_memory, tmp_path):
    account = Account(one_memory, tmp_path)
    yield account
    one_memory.forget_user(account.user)
