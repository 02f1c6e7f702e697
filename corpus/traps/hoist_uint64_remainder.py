"""Fused, an int64 array plus a uint64 is an int64. Under a name it would be a float64."""

import numpy as np
from numba import njit


@njit("(int64[:], uint64, int64[:, :])")
def f(k, u, K):
    o = np.zeros(K.shape)
    for i in range(len(K)):
        o[i] = (np.cumsum(k) + u) % (K[i] + 7)
    return o


def run():
    return f(np.arange(3), np.uint64(2**60 + 12345), np.zeros((1, 3), np.int64))
