"""As plain Python, `int(inf)` would raise before the division by zero is told."""

import numpy as np
from numba import njit


@njit("i8[::1](f8[::1])")
def f(a):
    out = np.zeros(a.shape[0], np.int64)
    for i in range(a.shape[0]):
        out[i] = int(100.0 / (i - 2.0))
    return out


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 9),)
    try:
        return [f.py_func(*arguments)]
    except ZeroDivisionError:
        return ["ZeroDivisionError"]
