"""An array of the parallel index is signed, though the index itself is unsigned."""

import numpy as np
from numba import njit, prange


@njit(parallel=True)
def f(n):
    o = np.zeros((n, 2))
    for i in prange(n):
        t = np.array([i, i])
        o[i, 0] = t[0] - 3
        o[i, 1] = -t[1]
    return o


def run():
    arguments = (5,)
    return f(*arguments), arguments
