"""Gives the space of erased data back to the file system."""

from longrecall.log import compaction
from longrecall.memory.open import held_log
from longrecall.settings import Settings


def compact(settings: Settings) -> None:
    with held_log(settings) as log:
        log.attach(alone=True)
        compaction.compact(log)
