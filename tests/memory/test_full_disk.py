"""On a small file system of its own, which only root can mount."""

import itertools
import random
import shutil
import subprocess
from contextlib import suppress

import pytest

from longrecall.admin.compact import compact
from longrecall.errors import Unavailable
from longrecall.memory import Memory
from longrecall.settings import Settings
from tests.made_up import files_holding, ids, said
from tests.serving import eventually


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
