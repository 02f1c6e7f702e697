"""A float power of zero does not raise, and one of an integer or a float32 is a float64."""

import numpy as np
from numba import njit


@njit("(float64[::1], int64[::1], float32[::1])")
def f(x, ticks, single):
    out = np.zeros((x.shape[0], 4))
    for i in range(x.shape[0]):
        out[i, 0] = x[i] ** -2.0
        out[i, 1] = x[i] ** -0.5
        out[i, 2] = ticks[i] ** 4.0
        out[i, 3] = single[i] ** 8.0
    return out


def run():
    return f(np.array([0.0, 4.0]), np.array([2**20, -(2**30)]), np.array([2.0**20, 2], np.float32))
