import os

import pytest

from longrecall_embeddings import usable_cores


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Only Linux has CPU affinity.")
def test_cores_that_the_process_may_not_use_are_not_counted():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
