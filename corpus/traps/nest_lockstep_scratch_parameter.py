"""`w` is the caller's unless a branch makes it anew."""

import numpy as np
from numba import njit


@njit("(f8[:, :], f8[::1], b1)")
def f(x0, w, fresh):
    x = x0.copy()
    n, m = x.shape
    if fresh:
        w = np.empty(n)
    t = 0.0
    for i in range(n):
        s = 0.0
        for k in range(m):
            s = s * 0.5 + x[i, k]
        w[i] = s
        t += s
    return t


def run():
    w = np.zeros(2)
    return f(np.arange(6.0).reshape(2, 3), w, False), w.tolist()
