"""`last` keeps the array of the last turn that was taken, which no later one may reuse."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    for i in range(n):
        t = np.zeros(4)
        t[i] = x[i]
        if i < 2:
            last = t
    for i in range(n):
        u = x * i
        u[0] = 2.0
    return last * 2.0 + u


def run():
    return f(3)
