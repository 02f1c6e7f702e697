"""A helper's buffer has the length of an argument of which the caller knows nothing."""

import numpy as np
from numba import njit


@njit
def squares(u):
    o = np.zeros(u.shape[0])
    for i in range(len(o)):
        o[i] = u[i] * u[i]
    return o.sum()


@njit
def f(x):
    s = 0.0
    for t in range(len(x)):
        s += squares(x[t])
    return s


def run():
    return f(np.ones((2, 3)))
