"""Beside a closure, Numba drops an unused unpacking that would raise."""

import numpy as np
from numba import njit


@njit
def f(w):
    def twice(v):
        return v * 2.0

    _a, _b = w
    out = np.zeros((9, 3))
    for i in range(9):
        out[i] = twice(out[i]) + 1.0
    return out


def run():
    try:
        return f(np.ones(3))
    except Exception as error:
        return type(error).__name__
