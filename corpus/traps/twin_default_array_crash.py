"""A helper's buffer has the length of a parameter that is left to its default."""

import numpy as np
from numba import njit

WEIGHTS = np.arange(4.0)


@njit
def weigh(k, u=WEIGHTS):
    o = np.zeros(u.shape[0])
    for i in range(len(o)):
        o[i] = u[i] * k
    return o.sum()


@njit("(float64[::1],)")
def f(x):
    s = 0.0
    for t in range(len(x)):
        s += weigh(x[t])
    return s


def run():
    return f(np.ones(3))
