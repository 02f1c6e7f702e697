"""The float64 values pick an index, are returned, or pass beyond the range of float32."""

import numpy as np
from numba import njit


@njit("(float32[::1], float32[::1], int64[::1])")
def f(x, out, bins):
    last = 0.0
    for i in range(x.shape[0]):
        bins[int(x[i] * 0.999999999 * 10)] += 1
        out[i] = x[i] * 1e-60 * 1e60
        last = 0.1 * x[i] * x[i]
    return np.full(2, last)


def run():
    x, out, bins = np.array([0.3, 1], np.float32), np.zeros(2, np.float32), np.zeros(11, np.int64)
    return f(x, out, bins), out, bins
