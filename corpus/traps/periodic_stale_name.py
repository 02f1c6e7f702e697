"""The first target assigns `k` before the subscript is evaluated."""

import numpy as np
from numba import njit


@njit("void(f8[::1],f8[::1])")
def f(u, out):
    n = out.shape[0]
    for i in range(0, n, 2):
        k = i + 1 - n
        k, out[(i + 1) % n] = 0, u[i]
        out[i] += k


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 4), np.zeros(4))
    return [f(*arguments), arguments]
