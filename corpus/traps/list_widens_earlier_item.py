"""The later `append` makes `scale` a float64, and with it the array."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    a = [np.float32(0.1)]
    out = np.zeros(n)
    for i in range(n):
        scale = a[0]
        t = np.full(2, scale) * np.float32(3.3)
        out[i] = t[0] + t[1]
    a.append(x[0])
    return out, len(a)


def run():
    return f(3)
