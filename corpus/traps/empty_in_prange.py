"""Elements of np.empty made inside prange are private, not reductions."""

import numpy as np
from numba import njit, prange


@njit(parallel=True)
def f(n):
    out = np.zeros(n)
    for i in prange(n):
        v = np.empty(2)
        for j in range(3):
            if j == 0:
                v[0] = 1.0
                v[1] = 2.0
            else:
                v[0] += j
                v[1] = v[1] * 2.0 + v[0]
        out[i] = v[0] + v[1]
    return out


def run():
    return [f(4)]
