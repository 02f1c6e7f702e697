"""A parameter that the caller never reads has the name that a twin would get."""

import numpy as np
from numba import njit


@njit
def h(t):
    if t < 0.0:
        return np.zeros(2)
    return np.array([np.cos(t), np.sin(t)])


@njit
def f(n, _h):
    s = 0.0
    for i in range(n):
        v = h(0.1 * i)
        s += v[0] * v[1]
    return s


def run():
    return f(3, 0.5)
