"""Beside a closure, Numba drops this store."""

import numpy as np
from numba import njit


@njit
def f(n):
    y = np.zeros((n, 3))
    for row in y:
        row[0], row[1] = 1.0, 2.0

    def twice(v):
        return v * 2.0

    out = np.zeros((n, 3))
    for i in range(n):
        out[i] = twice(y[i]) + 1.0
    return out


def run():
    try:
        return f(2)
    except Exception as error:
        return type(error).__name__
