"""On a small file system of its own, which only root can mount."""

import itertools
import json
import random
import re
import shutil
import subprocess
from contextlib import closing, nullcontext, suppress

import pytest
from click.testing import CliRunner

from longrecall.admin.compact import compact
from longrecall.cli.commands import transfer
from longrecall.errors import Unavailable
from longrecall.log.sqlite import SqliteLog
from longrecall.memory import Memory
from longrecall.results import Progress
from longrecall.settings import Settings
from tests.made_up import files_holding, ids, said
from tests.serving import eventually, server_process


@pytest.fixture
def disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**16))
    assert shutil.disk_usage(disk).free == 0


def picture(number):
    data = random.Random(number).randbytes(50_000).hex()
    return said([{"type": "image_url", "image_url": {"url": data}}])


def tell(memory):
    notes = [said("I play the cello.", "cello"), *(said(f"Row {n} is pruned.") for n in range(60))]
    memory.add("ana", "s", notes, wait=True)
    memory.add("ana", "gate", [said("The gate word is PLUMTREE.", "gate")], wait=True)
    memory.set_ttl("ana", "s", "1m")


def answers(memory):
    found = memory.recall("ana", session="s", strategy="summary").summary
    return found, [ids(memory.search("ana", q, top_k=1)) for q in ("musical instrument", "row 17")]


@pytest.mark.parametrize("restarted", [False, True])
def test_when_another_program_fills_the_disk_reads_and_deletions_work(disk, restarted):
    memory = Memory.open(disk / "data")
    tell(memory)
    before = answers(memory)
    if restarted:
        memory.close()
    fill(disk)
    with Memory.open(disk / "data") if restarted else memory as memory:
        with pytest.raises(Unavailable, match="disk is full"):
            memory.add("ana", "s", [picture(n) for n in range(30)])
        assert answers(memory) == before
        memory.check()
        assert memory.forget_message("ana", "gate") == 1
        eventually(lambda: memory.status().erasing == 0)
        assert files_holding(disk / "data", "PLUMTREE") == []
        (disk / "filler").unlink()
        memory.add("ana", "s", [picture(n) for n in range(30)], wait=True)
        assert answers(memory)[1] == before[1]


def test_when_messages_fill_the_disk_one_can_delete_ones_way_out(disk):
    with Memory.open(disk / "data") as memory:
        tell(memory)
        with pytest.raises(Unavailable, match="disk is full"):  # noqa: PT012
            for number in itertools.count():
                memory.add("hoarder", "s", [picture(number)])
        assert memory.search("ana", "musical instrument")[0].id == "cello"
        assert memory.forget_user("hoarder") == number
        eventually(lambda: memory.status().erasing == 0)
        memory.add("ben", "s", [picture(n) for n in range(5)])
    fill(disk)
    compact(Settings(data=disk / "data"))
    assert (disk / "data/log.sqlite").stat().st_size < 2 * 2**20
    with Memory.open(disk / "data") as memory:
        assert memory.status().messages == 67
        assert memory.search("ana", "musical instrument")[0].id == "cello"


@pytest.mark.parametrize(("before", "after"), [(2**20, 150), (3000, 2**20)])
def test_what_a_deletion_frees_can_be_written_again_at_another_size(disk, before, after):
    def pictures(size, count):
        return [said([{"type": "image_url", "image_url": {"url": "A" * size}}])] * count

    resize(disk, "44m")
    with Memory.open(disk / "data") as memory:
        with pytest.raises(Unavailable, match=r"disk is full.*longrecall compact"):  # noqa: PT012
            while True:
                memory.add("hoarder", "s", pictures(before, max(300_000 // before, 1)))
        memory.forget_user("hoarder")
        eventually(lambda: memory.status().erasing == 0)
        for _ in range(4):
            memory.add("ben", "s", pictures(after, min(2**20 // after, 400)))


def test_waiting_ends_with_the_cause_when_the_text_fits_but_its_vectors_do_not(
    disk, encoder, monkeypatch, tmp_path_factory
):
    def filling(texts):
        memory.log.scrub()
        fill(disk)
        return type(encoder).encode_passages(encoder, texts)

    cause = "messages are stored, but .*cannot be embedded.* disk is full"
    (history := tmp_path_factory.mktemp("elsewhere") / "chat.json").write_text(
        json.dumps([said("I own a canoe.")])
    )
    with Memory.open(disk / "data") as memory:
        with monkeypatch.context() as patch:
            patch.setitem(vars(encoder), "encode_passages", filling)
            with pytest.raises(Unavailable, match=cause):
                memory.add("ana", "s", [said("I play the cello.")], wait=True)
            (disk / "filler").unlink()
            patch.setattr(transfer, "opened", lambda *_, **__: nullcontext(memory))
            patch.setattr(transfer, "_STALLED_SECONDS", 0.5)
            result = CliRunner().invoke(transfer.import_, [str(history), "--user=ana", "--wait"])
            assert result.exit_code == 1
            assert re.search(cause, result.stderr)
        (disk / "filler").unlink(missing_ok=True)
        memory.add("ana", "s", [said("It rains.")], wait=True)
        eventually(lambda: memory.progress("ana") == Progress(messages=3, pending=0, failed=0))


def resize(disk, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)


def reserve_size(disk):
    return (disk / "data/reserve").stat().st_size


def hoard(disk, sessions=6):
    with Memory.open(disk / "data") as memory:
        tell(memory)
        for n in range(sessions):
            notes = [said(f"The word is QUINCE{n}."), *(picture(20 * n + k) for k in range(20))]
            memory.add(f"user{n}", "s", notes, wait=True)


def test_while_another_program_keeps_the_disk_full_every_deletion_works(disk):
    resize(disk, "128m")
    hoard(disk)
    held = reserve_size(disk)
    for n in range(0, 6, 2):
        fill(disk)
        with Memory.open(disk / "data") as memory:
            assert reserve_size(disk) > held - 2**20
            fill(disk)
            assert memory.forget_session(f"user{n}", "s") == 21
            fill(disk)
            assert memory.forget_user(f"user{n + 1}") == 21
            fill(disk)
        assert files_holding(disk / "data", f"QUINCE{n}") == []
        assert files_holding(disk / "data", f"QUINCE{n + 1}") == []
    fill(disk)
    compact(Settings(data=disk / "data"))
    assert (disk / "data/log.sqlite").stat().st_size < 2 * 2**20
    with Memory.open(disk / "data") as memory:
        assert (memory.status().messages, memory.status().erasing) == (62, 0)


def test_the_largest_message_can_be_deleted_on_a_full_disk(disk):
    url = "QUINCE" + random.Random(0).randbytes(3_500_000).hex()
    with Memory.open(disk / "data") as memory:
        memory.add("ana", "s", [said([{"type": "image_url", "image_url": {"url": url}}], "big")])
        fill(disk)
        assert memory.forget_message("ana", "big") == 1
    assert files_holding(disk / "data", "QUINCE") == []


def test_a_server_starts_on_a_full_disk_again_and_again(disk, tmp_path_factory):
    hoard(disk, sessions=2)
    # The server's output goes beside this link, and so to another disk.
    (link := tmp_path_factory.mktemp("elsewhere") / "data").symlink_to(disk / "data")
    for user in "user0", "user1":
        shutil.rmtree(disk / "data/index", ignore_errors=True)
        fill(disk)
        with server_process(link) as server:
            fill(disk)
            assert server.http.delete(f"/v1/users/{user}").json()["deleted"] == 21


def test_when_the_reserve_is_used_up_every_error_says_to_free_space(disk):
    def use_up():
        (disk / "data/reserve").write_bytes(b"")
        fill(disk)

    hoard(disk, sessions=1)
    shutil.rmtree(disk / "data/index")
    advice = r"disk is full.* Free some space on the disk"
    fill(disk)
    with Memory.open(disk / "data") as memory:
        use_up()
        with pytest.raises(Unavailable, match=advice):
            memory.forget_session("user0", "s")
        assert len(list(memory.export("user0"))) == 21
    use_up()
    for start in compact, Memory.open:
        with pytest.raises(Unavailable, match=advice):
            start(Settings(data=disk / "data"))
    (disk / "filler").unlink()
    with Memory.open(disk / "data") as memory:
        assert memory.forget_session("user0", "s") == 21
        assert reserve_size(disk) > 2**20


@pytest.mark.parametrize("size", ["64m", "90m"])
def test_writes_are_refused_only_under_the_documented_margin(disk, size):
    resize(disk, size)
    with closing(SqliteLog(disk / "log.sqlite")) as log:
        with log.write() as db:
            db.exec_driver_sql("CREATE TABLE ballast (data)")
        with pytest.raises(Unavailable, match="disk is full"):  # noqa: PT012
            while True:
                with log.write() as db:
                    db.exec_driver_sql("INSERT INTO ballast VALUES (zeroblob(200000))")
        assert 15 * 2**20 < shutil.disk_usage(disk).free < 16 * 2**20
