"""As plain Python, `n - 2` wraps for an unsigned `n`."""

import numpy as np
from numba import njit


@njit("void(f8[::1],f8[::1],u4)")
def f(u, out, n):
    for i in range(n - 1):
        out[i] = u[min(i + 2, n - 1)] - u[i]


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 4), np.zeros(4), np.uint32(1))
    return [f.py_func(*arguments), arguments]
