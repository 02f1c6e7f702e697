"""As plain Python, a store through a mask converts a value that an element would reject."""

import numpy as np
from numba import njit


@njit("(int8[::1], int64[::1])")
def f(x, s):
    x[x > 0] = s[0]
    return x


def run():
    arguments = (np.array([1, -1], np.int8), np.array([300]))
    return f.py_func(*arguments), arguments
