"""An original that returns uninitialised memory must look unsteady, or its rewrite is blamed."""

import platform
import random

import numba
import numpy as np
import pytest

from kfix.measure.child.replay.session import FILLERS
from kfix.measure.child.replay.stale_memory import filled_with


@numba.njit
def last_of_several(size, count):
    return [np.empty(size, np.uint8) for _ in range(count)][-1]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it sets an option of glibc")
def test_small_blocks_hold_the_filler_whatever_was_freed_before():
    last_of_several(1, 1)
    choose, kept = random.Random(0).choice, []
    for turn in range(100):
        filler = FILLERS[turn % 2]
        size, count = choose([8, 16, 40]), choose([1, 2, 3, 5])
        with filled_with(filler):
            kept.append(last_of_several(size, count))
        assert (kept[-1] == filler).all()
        if turn % 20 == 0:
            kept.clear()
