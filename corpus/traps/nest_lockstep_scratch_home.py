"""`last` is never read, so it passes for a scratch vector."""

import numpy as np
from numba import njit


@njit("(f8[:, :],)")
def f(x):
    n, m = x.shape
    last = np.empty(n)
    out = np.zeros((m, n))
    for i in range(n):
        s = 0.0
        for k in range(m):
            s = s * 0.5 + x[i, k]
            out[k, i] = s
        last[i] = s
    return out


def run():
    return f(np.arange(6.0).reshape(2, 3)).tolist()
