"""Numba cannot compile `while True` inside a parallel loop."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def f(a):
    out = np.zeros(len(a))
    for i in range(len(a)):
        k = 0
        while True:
            if k >= a.shape[1] or a[i, k] > 1:
                break
            k += 1
        out[i] = k
    return out


def run():
    return f(np.ones((2, 3)))
