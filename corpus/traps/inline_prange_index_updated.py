"""A callee may update a parameter that is passed the prange index."""

import numpy as np
from numba import njit, prange


@njit
def g(i):
    i += 1
    return np.array([1.0 * i, 2.0])


@njit(parallel=True)
def f(n):
    out = np.zeros((n, 2))
    for i in prange(n):
        out[i] = g(i)
    return out


def run():
    return [f(6)]
