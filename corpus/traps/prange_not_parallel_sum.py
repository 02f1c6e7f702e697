"""A `raise` keeps the `prange` serial, so it is the `np.sum` that is spread over the threads."""

import numpy as np
from numba import njit, prange


@njit("f8[::1](f8[:, ::1])", parallel=True)
def energies(x):
    out = np.empty(x.shape[0])
    for i in prange(x.shape[0]):
        if x[i, 0] < 0:
            raise ValueError("negative")
        out[i] = np.sum(x[i] * x[i])
    return out


def run():
    return [energies(np.random.default_rng(0).random((8, 1001)))]
