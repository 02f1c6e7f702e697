"""A callee's size check raises ValueError before a huge buffer is made."""

import numpy as np
from numba import njit


@njit
def check(m):
    if m > 1000:
        raise ValueError("too wide")


@njit("f8(f8[:, ::1])")
def f(x):
    n, m = x.shape
    s = 0.0
    for i in range(n):
        check(m)
        c = np.zeros((m, m))
        for j in range(m):
            c[j, j] = x[i, j]
        s += c.sum()
    return s


def run():
    try:
        return f(np.zeros((1, 2 * 10**6)))
    except Exception as exc:
        return type(exc).__name__
