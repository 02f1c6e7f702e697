"""A division that is the same for all iterations raises after the first has stored."""

import numpy as np
from numba import njit


@njit("void(float64[:, ::1], float64[::1], float64[::1], float64)")
def f(a, out, scaled, d):
    n, m = a.shape
    if len(out) != n or len(scaled) != n:
        raise ValueError("n")
    b = a.copy()
    for i in range(n):
        s = 0.0
        for k in range(m):
            s += b[i, k]
        out[i] = s
        w = 1.0 / d
        scaled[i] = s * w


def run():
    out = np.zeros(2)
    try:
        f(np.ones((2, 3)), out, np.zeros(2), 0.0)
    except ZeroDivisionError:
        return out
