"""As plain Python, `math.log` raises for the elements that `continue` skips."""

import math

import numpy as np
from numba import njit


@njit("f8[:,::1](f8[::1],f8[::1])")
def f(x, h):
    out = np.zeros((h.shape[0], x.shape[0]))
    for i in range(h.shape[0]):
        for j in range(x.shape[0]):
            if x[j] <= 0:
                continue
            out[i, j] = h[i] * math.log(x[j])
    return out


def run():
    arguments = (
        np.random.default_rng(0).normal(0, 100, 5),
        np.random.default_rng(0).normal(0, 100, 2),
    )
    return [f.py_func(*arguments), arguments]
