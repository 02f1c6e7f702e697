"""Unpacking runs a generator, which writes to what a temporary is computed from."""

import numpy as np
from numba import njit


@njit
def steps(x):
    for _ in range(2):
        x[:] = 7.0
        yield 1.0


@njit("float64(float64[::1])")
def kernel(x):
    g = steps(x)
    t = x * 2.0
    _, q = g
    return np.sum(t + 1.0) + q


def run():
    return kernel(np.ones(3))
