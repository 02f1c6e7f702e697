"""The loop keeps walking the array that it started with, and stops at the shorter one."""

import numpy as np
from numba import njit


@njit("float64(float64[::1], float64[::1])")
def weigh(x, y):
    total = 0.0
    for rank, (a, b) in enumerate(zip(x, y), 1):  # noqa: B905
        x = y
        total += rank * a * b + x[0]
    return total


def run():
    return [weigh(np.arange(3.0), np.arange(5.0, 10.0)), weigh(np.arange(9.0), np.ones(2))]
