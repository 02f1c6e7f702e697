"""With a contiguous argument, the pair could not be indexed at run time."""

import numpy as np
from numba import njit


@njit
def pair(u, v):
    return u, v


@njit("f8(f8[:,:])")
def f(a):
    s = 0.0
    for i in range(len(a)):
        p = pair(a[i], a[:, i])
        s += p[i % 2][0]
    return s


def run():
    arguments = (np.ones((4, 4)),)
    return f(*arguments), arguments
