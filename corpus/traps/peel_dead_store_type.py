"""The store that only the last iteration reaches is what makes `t` a float64."""

import numpy as np
from numba import njit


@njit("f8(f4[::1],f8[::1])")
def f(u, out):
    n = u.shape[0]
    t = u[0]
    for i in range(n):
        out[i] = t * t
        if i < n - 1:
            continue
        t = 0.1
    return t


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 9).astype("f4"), np.zeros(9))
    return [f(*arguments), arguments]
