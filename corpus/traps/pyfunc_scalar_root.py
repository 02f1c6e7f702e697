"""As plain Python, the root of a negative element is NaN, not complex."""

import numpy as np
from numba import njit


@njit
def f(n):
    out = np.zeros(n)
    for i in range(n):
        v = np.array([i - 1.0, 2.0])
        out[i] = v[0] ** 0.5 + v[1]
    return out


def run():
    return [f(3), f.py_func(3)]
