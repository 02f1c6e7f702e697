"""As plain Python, an update of a row wraps where that of an element would raise."""

import numpy as np
from numba import njit


@njit("(int64[:, ::1],)")
def f(x):
    o = np.zeros(x.shape, np.int8)
    for i in range(len(x)):
        o[i] -= x[i] * 200
    return o


def run():
    arguments = (np.ones((2, 3), np.int64),)
    return f.py_func(*arguments), arguments
