"""The square of a `prange` index is unsigned, so its negation wraps."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1])")
def f(x):
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = x[i] * np.exp(-(i * i) / 50.0)
    return out


def run():
    return f(np.ones(4))
