"""Numba refuses a parallel sum that is updated twice in a row."""

import numpy as np
from numba import njit


@njit("int64(float64[:, ::1])")
def f(a):
    c = 0
    for i in range(len(a)):
        c += np.sin(a[i, 0]) > 0
        c += np.sin(a[i, 1]) > 0
    return c


def run():
    return f(np.ones((3, 2)))
