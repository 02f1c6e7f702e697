"""Beside a closure, Numba drops this store."""

import numpy as np
from numba import njit


@njit
def f(n):
    y = np.zeros((2, 3), np.complex128)
    y.real[0, 0] = 5.0

    def twice(v):
        return v * 2.0

    out = np.zeros((2, 3), y.dtype)
    for i in range(n):
        out[i] = twice(y[i]) + 1.0
    return out


def run():
    try:
        return f(2)
    except Exception as error:
        return type(error).__name__
