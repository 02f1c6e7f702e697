"""These gathers and views are not `m[k]` with one index."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    m = np.arange(16.0).reshape(4, 4)
    k = np.array([2, 0, 3, 3])
    out = np.zeros((4, 4))
    for _ in range(n):
        out[:] = m[:, k] * 2.0 + out
        out[0] = m[k, k] + m[..., 1] * m[k > -1, 0]
        out[:] = out + np.eye(4, 4, 1)
        m[..., 0] = m[0, ...] * 2.0
        m[k, :] += out
    return out, m


def run():
    return f(3)
