"""`in` and a loop compare uint64 with int64 in different types."""

import numpy as np
from numba import njit


@njit("(uint64[::1], int64)")
def f(hashes, start):
    hits = 0
    for t in range(start, start + 100):
        if t in hashes:
            hits += 1
    return hits


def run():
    return f(np.array([2**62 + 1], np.uint64), 2**62)
