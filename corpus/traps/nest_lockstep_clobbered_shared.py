"""A variable is the same for all iterations, until an inner loop counts with it."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1], int64[::1])")
def f(a, counts):
    out = np.empty(len(a))
    for i in range(len(a)):
        k = a.shape[1] // 2
        s = 1.0 * k + i
        for k in range(counts[i]):
            s += k
        for j in range(a.shape[1]):
            s = 0.5 * s + a[i, j]
        out[i] = s
    return out


def run():
    return f(np.ones((3, 6)), np.array([2, 2, 2]))
