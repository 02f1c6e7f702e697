"""As plain Python, flags from an array would add up as an `or`."""

import numpy as np
from numba import njit


@njit("i8[::1](f8[:,::1])")
def f(x):
    n, m = x.shape
    out = np.zeros(m, np.int64)
    for j in range(m):
        pos = False
        neg = False
        for i in range(n):
            if x[i, j] > 0:
                pos = True
            if x[i, j] < 0:
                neg = True
        out[j] = pos + neg
    return out


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, (4, 5)),)
    return [f.py_func(*arguments), arguments]
