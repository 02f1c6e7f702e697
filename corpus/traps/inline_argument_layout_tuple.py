"""The signature is what gives the arrays in the tuple one type."""

import numpy as np
from numba import njit


@njit("f8[::1](f8[:], f8[:])")
def g(u, v):
    d = u - v
    e = np.empty(2)
    e[0] = np.sum(d * d)
    e[1] = 0.0
    for q in (u, v[::-1]):
        e[1] += q[0]
    return e


@njit("f8(f8[:, ::1])")
def f(x):
    s = 0.0
    for i in range(1, len(x)):
        w = g(x[i], x[i - 1])
        s += w[0] * w[1]
    return s


def run():
    arguments = (np.ones((3, 3)),)
    return f(*arguments), arguments
