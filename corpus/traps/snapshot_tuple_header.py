"""The tuple that a `for` walks writes to a view that must not be copied."""

import numpy as np
from numba import njit


@njit
def bump(y):
    y[0] += 1.0
    return 1.0


@njit("(float64[::1], int64)")
def f(w, n):
    assert len(w) == 3
    s = 0.0
    a = w
    for _i in range(n):
        for q in (bump(w), 2.0):
            s += a[0] * q
        a = a * 0.5
    return s


def run():
    return f(np.zeros(3), 2)
