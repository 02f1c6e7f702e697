"""An index comes from the counter of an outer loop, which the nest then assigns."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1], float64[::1], int64)")
def f(x, w, n):
    out = np.zeros(n)
    for t in range(3):
        for i in range(n):
            t = 2
            j = i + t
            t = 0
            s = 0.0
            for k in range(len(w)):
                s = 0.5 * s + x[j] * w[k]
            out[i] += s + t
    return out


def run():
    return f(np.arange(6.0), np.ones(2), 3)
