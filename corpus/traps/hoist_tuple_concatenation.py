"""A longer tuple keeps the arrays, so two iterations must not share them."""

import numpy as np
from numba import njit


@njit
def two(x):
    return np.exp(x), np.sin(x)


@njit("(float64[:], int64)")
def f(x, n):
    cur = two(x) + (1,)  # noqa: RUF005
    prev = cur
    for _ in range(n):
        p = two(x)
        prev = cur
        cur = p + (1,)  # noqa: RUF005
    prev[0].fill(0.0)
    return cur[0]


def run():
    return f(np.zeros(2), 2)
