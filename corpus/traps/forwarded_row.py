"""In a `prange`, Numba may give a read of `q[i]` the array that was just stored there."""

import numpy as np
from numba import njit, prange


@njit("f8[::1](f8[:, ::1])", parallel=True)
def quantised(a):
    q = np.zeros(a.shape, np.int64)
    s = np.zeros(len(a))
    for i in prange(len(a)):
        q[i] = a[i] * 10.0
        s[i] = np.sum(q[i] * a[i])
    return s


@njit("f8[::1](f8[:, ::1])", parallel=True)
def doubled(a):
    w = np.zeros_like(a)
    s = np.zeros(len(a))
    for i in prange(len(a)):
        w[i] = a[i]
        w[i] *= 2.0
        s[i] = w[i].sum()
    return s


def run():
    a = np.ones((1, 2))
    doubled(a)
    return quantised(np.full((1, 2), 0.25)), a
