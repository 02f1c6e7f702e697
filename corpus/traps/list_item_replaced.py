"""A store to a list replaces the item. It writes nothing into the array that was there."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    rows = [x, x]
    for _ in range(n):
        rows[0] = rows[0] * 2.0 + x
        rows[1] += x * 0.5
    return rows[0], rows[1]


def run():
    return f(3)
