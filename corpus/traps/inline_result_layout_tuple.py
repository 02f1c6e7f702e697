"""The declared result is what gives the arrays in the tuple one type."""

import numpy as np
from numba import njit


@njit("f8[:](f8[:], f8[:])")
def g(u, v):
    d = u - v
    return d * d


@njit("f8(f8[:, ::1])")
def f(x):
    s = 0.0
    for i in range(1, len(x)):
        w = g(x[i], x[i - 1])
        for q in (w, x[0, ::-1]):
            s += q.sum()
    return s


def run():
    arguments = (np.ones((3, 3)),)
    return f(*arguments), arguments
