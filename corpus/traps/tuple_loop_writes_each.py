"""The loop over a tuple writes to `x`, so `t` cannot wait."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    out = np.zeros(x.shape[0])
    for _ in range(n):
        t = x * 2.0
        for a in (x, out):
            a[0] += 1.0
        out[:] = t + out
    return out


def run():
    return f(3)
