"""A block of a reshaped array is no block of the raveled one."""

import numpy as np
from numba import njit


@njit("f8(f8[::1],i8,i8)")
def f(p, n, m):
    flat = p.ravel()
    v = p.reshape(n, m)
    core = v[1:, 1:]
    return np.sum(core * core) + flat.sum()


def run():
    return f(np.arange(16.0), 4, 4)
