"""As plain Python, a row store wraps where an element store raises."""

import numpy as np
from numba import njit


@njit("(int64[:, :],)")
def f(x):
    out = np.zeros(x.shape, np.int8)
    for i in range(x.shape[0]):
        out[i] = x[i]
    return out


def run():
    return [f(np.array([[300, -1, 3, 4, 5]])), f.py_func(np.array([[300, -1, 3, 4, 5]]))]
