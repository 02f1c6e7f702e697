"""`rows[0]` is `x` from the second turn on, so the store overlaps what it reads."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    rows = [np.zeros(x.shape[0])]
    for _ in range(n):
        first = rows[0]
        first[:] = x[::-1] * 2.0 + 1.0
        rows[0] = x
    return x


def run():
    return f(3)
