"""As plain Python, a comparison from a table cannot be subtracted from."""

import math

import numpy as np
from numba import njit


@njit("f8[:,::1](f8[::1],f8[::1])")
def f(x, h):
    out = np.zeros((h.shape[0], x.shape[0]))
    for i in range(h.shape[0]):
        for j in range(x.shape[0]):
            out[i, j] = h[i] * ((math.sin(x[j]) > 0) - (i > 1))
    return out


def run():
    arguments = (
        np.random.default_rng(0).normal(0, 100, 5),
        np.random.default_rng(0).normal(0, 100, 3),
    )
    return [f.py_func(*arguments), arguments]
