"""Numba prunes a branch on a parameter that is None, not on a local."""

import numpy as np
from numba import njit


@njit
def g(t, w):
    if w is None:
        s = 1.0
    else:
        s = np.float64(1.0) * float(w)
    return np.array([t * s, t])


@njit
def f(n, opts):
    out = np.zeros((n, 2))
    w, _ = opts
    for i in range(n):
        out[i] = g(i * 0.5, w)
    return out


def run():
    return [f(3, (None, 1.0))]
