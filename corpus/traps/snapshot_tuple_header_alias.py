"""The tuple that a `for` walks writes to `trial` after `best = trial`."""

import numpy as np
from numba import njit


@njit
def bump(y):
    y[0] += 1.0
    return 1.0


@njit("(float64[::1], int64,)")
def f(x, n):
    best = x.copy()
    c = 0.0
    for _i in range(n):
        trial = best + 1.0
        if trial[0] < 99:
            best = trial
        for q in (bump(trial), 2.0):
            c += q * best[0]
    return c


def run():
    return f(np.zeros(2), 2)
