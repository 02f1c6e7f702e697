"""One sum is returned as a float64, and the other is a clock with steps too small for float32."""

import numpy as np
from numba import njit


@njit("(float32[::1], float32[::1])")
def f(x, out):
    total = 0.0
    clock = 1e8
    for i in range(x.shape[0]):
        total += x[i]
        clock += 1.0
        out[i] = clock - 1e8
    return total


def run():
    x, out = np.array([2**24, 1, 1], np.float32), np.zeros(3, np.float32)
    return f(x, out), out
