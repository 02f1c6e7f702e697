"""As plain Python, int64 elements wrap."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    out = np.zeros((n, 2), np.int64)
    for i in range(n):
        out[i] = np.array([i, i + 1]) * 6364136223846793005
    return out


def run():
    return [f(5), f.py_func(5)]
