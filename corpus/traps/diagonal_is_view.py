"""In plain Python the diagonal is a view of the matrix."""

import numpy as np
from numba import njit


@njit("void(float64[:, ::1])")
def spread(x):
    if x.shape[0] != x.shape[1]:
        raise ValueError("a square matrix")
    for i in range(len(x)):
        x[i] = np.diag(x)[::-1] * 2.0


def run():
    compiled, plain = np.arange(9.0).reshape(3, 3), np.arange(9.0).reshape(3, 3)
    spread(compiled)
    spread.py_func(plain)
    return compiled[0], plain[0]
