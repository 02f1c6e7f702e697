"""`t[index]` and `t.flat[j]` read elements that no constant subscript names."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    out = np.zeros(n)
    for i in range(n):
        t = np.array([x[i], 2.0])
        u = x[:2] * 3.0
        index = (i % 2,)
        t[index] += 1.0
        u.flat[0] += 1.0
        out[i] = t[index] + u.flat[i % 2] + max(t) + sum(u)
    return out


def run():
    return f(3)
