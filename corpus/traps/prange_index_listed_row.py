"""An array of the parallel index is signed, though the index itself is unsigned."""

import numpy as np
from numba import njit, prange


@njit("(int64,)", parallel=True)
def f(n):
    o = np.zeros((n, 2))
    for i in prange(n):
        o[i] = -np.array([i, i])
    return o


def run():
    arguments = (5,)
    return f(*arguments), arguments
