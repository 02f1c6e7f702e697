"""A slice with a step of -1 starts at the last element at the latest."""

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    out = np.zeros(9)
    for i in range(9):
        out[i] = np.sum(x[i:0:-1]) + np.sum(x[-2:i:-1] * 2.0)
        out[i] += np.sum(x[i:-7:-1]) + np.sum(x[:-3:-1] * x[2:0:-1])
        x[3:0:-1] = x[:3] * 0.5
    return out


def run():
    return f(3)
