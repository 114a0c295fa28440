import pytest

from longrecall import import_files
from longrecall.errors import Erased, Overloaded
from tests.importers.samples import saved
from tests.made_up import said


def chats(*names):
    """Each numbers its own messages, as many programs do."""
    return [{"id": n, "messages": [said(f"{n} asks", "1"), said(f"{n} ends", "2")]} for n in names]


@pytest.mark.parametrize(("deleted", "kept"), [("a", "b"), ("b", "a"), ("ab", "")])
def test_what_was_deleted_stays_so_at_the_next_import_and_the_rest_is_not_doubled(
    account, deleted, kept
):
    account.load(chats("a", "b"))
    for session in deleted:
        account.memory.forget_session(account.user, session)
    report = account.load(chats("a", "b"))
    assert (report.added, report.duplicates, report.deleted) == (0, 4, 2 * len(deleted))
    assert account.texts == [f"{name} {word}" for name in kept for word in ("asks", "ends")]

    path = saved(account.folder / "chat.json", chats("a", "b"))
    assert import_files(account.memory, account.user, path, restore=True).added == 2 * len(deleted)
    assert sorted(account.texts) == ["a asks", "a ends", "b asks", "b ends"]


def test_an_import_stops_when_its_user_is_erased(account):
    class ErasingAfterEachWrite:
        def add(self, *arguments, **options):
            added = account.memory.add(*arguments, **options)
            account.memory.forget_user(account.user)
            return added

    path = saved(account.folder / "chat.json", chats("a", "b"))
    with pytest.raises(Erased, match=r"had stored 2 .* was erased with the user\.$"):
        import_files(ErasingAfterEachWrite(), account.user, path)
    assert account.texts == []


def test_an_import_that_outruns_the_model_says_what_it_stored(account, stalled_model, monkeypatch):
    monkeypatch.setattr("longrecall.limits.BACKLOG_MESSAGES", 2)
    path = saved(account.folder / "chat.json", chats("a", "b"))
    with stalled_model(), pytest.raises(Overloaded, match="after storing 2 of its messages"):
        import_files(account.memory, account.user, path)
