"""`m` is the rows' length before the nest, but not within it."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def f(a):
    n, m = a.shape
    out = np.empty(n)
    for i in range(n):
        s = 0.0
        m = i % 3
        for k in range(len(a[i])):
            s = 0.5 * s + a[i, k]
        out[i] = s + m
    return out


def run():
    return f(np.ones((70, 5)))[-4:]
