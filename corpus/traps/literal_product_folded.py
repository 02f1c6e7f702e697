"""An int64 product of literals wraps; Python must not fold it."""

import numpy as np
from numba import njit


@njit
def f(n):
    out = np.zeros((n, 2), np.int64)
    for i in range(n):
        out[i] = np.array([6364136223846793005, 3]) * 1442695040888963407
    return out


def run():
    return [f(2)]
