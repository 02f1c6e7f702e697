"""`divmod` of the unsigned parallel index and a signed length gives floats."""

import numpy as np
from numba import njit, prange


@njit(parallel=True)
def f(a):
    n, m = a.shape
    out = np.empty(n * m)
    for c in prange(n * m):
        i, j = divmod(c, m)
        out[c] = (1 + i + j) ** -2
    return out


def run():
    arguments = (np.ones((3, 4)),)
    return f(*arguments), arguments
