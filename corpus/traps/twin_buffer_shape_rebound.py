"""The second result's length comes from a name that the first result rebinds."""

import numpy as np
from numba import njit


@njit
def two(p, q):
    a = np.zeros(len(p))
    b = np.ones(len(q))
    a[0] = q[0]
    b[0] = p[0]
    return a, b


@njit("(float64[::1], int64)")
def f(x, n):
    total = 0
    for t in range(n):
        a = x[t:]
        z = a
        a, b = two(x, z)
        total += len(b) + len(a)
    return total


def run():
    return f(np.ones(6), 3)
