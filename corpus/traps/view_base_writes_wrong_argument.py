"""A block of one reshaped argument is no block of another."""

import numpy as np
from numba import njit


@njit("f8[:,:](f8[::1],f8[::1],i8,i8)")
def f(p, q, n, m):
    u = p.reshape(n, m)
    v = q.reshape(n, m)
    core = v[1:-1, 1:-1]
    for _ in range(2):
        core *= np.full(core.shape, 0.5)
    return u + v


def run():
    return f(np.arange(16.0), -np.arange(16.0), 4, 4)
