"""Once inlined, the store goes to a row of the loop, and Numba drops it."""

import numpy as np
from numba import njit, prange


@njit
def kick(p, j):
    p[j] = 5.0
    return np.array([1.0 * j, 2.0])


@njit("f8[:,::1](f8[:,:,::1])", parallel=True)
def f(pts):
    out = np.zeros((pts.shape[0], 2))
    for i in prange(pts.shape[0]):
        for p in pts[i]:
            d = kick(p, i)
            out[i] += d
    return out


def run():
    arguments = (np.zeros((2, 1, 2)),)
    return f(*arguments), arguments
