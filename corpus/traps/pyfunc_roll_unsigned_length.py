"""As plain Python, a negative number has no remainder by an unsigned one."""

import numpy as np
from numba import njit


@njit("(float64[::1],)")
def f(x):
    n = np.uint64(x.shape[0])
    y = np.zeros(n)
    for _ in range(2):
        y[:] = np.roll(x, 2) * 2
    return y


def run():
    arguments = (np.array([1.0, 2.0, 3.0]),)
    return f.py_func(*arguments), arguments
