"""An element of np.empty that is never set may be computed on and dropped."""

import numpy as np
from numba import njit


@njit
def f(n, dim):
    out = np.zeros(n)
    for i in range(n):
        v = np.empty(3)
        v[0] = i
        v[1] = 2.0
        w = v * 2.0
        out[i] = w[0] + w[1]
    return out


def run():
    return [f(3, 2)]
