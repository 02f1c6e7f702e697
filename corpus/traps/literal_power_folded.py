"""Numba multiplies out `** 3`; Python must not fold it with pow."""

import numpy as np
from numba import njit


@njit
def f(n):
    out = np.zeros((n, 2))
    for i in range(n):
        v = np.array([1.1 + i, 2.3])
        out[i] = v**3
    return out


def run():
    return [f(5)]
