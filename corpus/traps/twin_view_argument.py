"""The argument's index allocates, but it is a view that the callee writes to."""

import numpy as np
from numba import njit


@njit
def push(p, q):
    q[0, 0] += 1.0
    d = np.array([p[0], p[1], p[2]])
    return d * 2.0


@njit("(float64[:, ::1], float64[::1])")
def f(q, w):
    assert q.shape[1] == 3
    s = 0.0
    for _t in range(3):
        v = push(q[np.argsort(w)[0]], q)
        s += v[0]
    return s


def run():
    return f(np.zeros((2, 3)), np.array([1.0, 2.0]))
