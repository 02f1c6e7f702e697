"""As plain Python, a uint64 takes a bare integer in `^`, but no `np.int64`."""

import numpy as np
from numba import njit


@njit
def triangle(j):
    return j * (j + 1) // 2


@njit("int64[::1](uint64[::1])")
def f(keys):
    out = np.zeros(len(keys), np.int64)
    for i in range(len(keys)):
        for j in range(len(keys)):
            out[i] += keys[i] ^ triangle(j)
    return out


def run():
    arguments = (np.arange(12, dtype=np.uint64),)
    return f.py_func(*arguments), arguments
