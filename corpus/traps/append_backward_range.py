"""The range of an empty array runs from 0 to -1, and appends nothing."""

import numpy as np
from numba import njit


@njit("(int32[::1],)")
def all_but_last(values):
    kept = np.ones(2, np.int32)
    for i in range(values.shape[0] - 1):
        kept = np.append(kept, values[i])
    return kept


def run():
    return [all_but_last(np.arange(n, dtype=np.int32)) for n in (0, 1, 4)]
