"""An allocation that a size test skips is not made."""

import numpy as np
from numba import njit


@njit("float64(float64[::1], int64)")
def f(x, n):
    assert n >= 0
    s = 0.0
    for i in range(x.shape[0]):
        if n < 100:
            t = np.zeros(n)
            t[i] = x[i]
            s += t.sum()
    return s


def run():
    x = np.ones(3)
    try:
        return [f(x, 5), f(x, 2**62)]
    except Exception as exc:
        return [type(exc).__name__]
