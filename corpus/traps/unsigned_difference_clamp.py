"""A difference of uint8, plus 1, is negative again, so the clamp is needed."""

import numpy as np
from numba import njit


@njit("void(u1[::1], u1[::1], i8[::1])")
def f(a, b, o):
    n = len(a)
    for i in range(n):
        d = a[i] - b[i] + 1
        o[i] = max(d, 0) + a[min(i + 1, n - 1)]


def run():
    arguments = (np.zeros(12, np.uint8), np.arange(12, dtype=np.uint8), np.zeros(12, np.int64))
    return f(*arguments), arguments
