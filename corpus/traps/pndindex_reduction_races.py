"""`pndindex` is a parallel loop as `prange` is, so `total += ...` is a reduction."""

import numpy as np
from numba import njit, pndindex


@njit("f8[::1](f8[:, ::1])", parallel=True)
def moments(x):
    total = np.zeros(3)
    for i, j in pndindex(x.shape):
        v = float(x[i, j])
        total += np.array([1.0, v, v * v])
    return total


def run():
    return [moments(np.random.default_rng(0).random((2000, 2000)))]
