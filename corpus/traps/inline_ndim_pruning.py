"""Numba prunes a branch on `ndim` of a parameter, not of an expression."""

import numpy as np
from numba import njit


@njit
def g(p):
    if p.ndim == 1:
        s = float(p[0])
    else:
        s = float(p[0, 0])
    return np.array([s, 2 * s])


@njit
def f(n):
    x = np.ones((n, 4))
    out = np.zeros((n, 2))
    for i in range(n):
        out[i] = g(x[i])
    return out


def run():
    return [f(3)]
