"""From a table, LLVM no longer sees the 8.0, and computes the power another way."""

import numpy as np
from numba import njit


@njit
def base(j):
    return 8.0


@njit("float64[:, ::1](float64[:, ::1])")
def f(a):
    out = np.zeros(a.shape)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = base(j) ** a[i, j]
    return out


def run():
    arguments = (np.linspace(1.0, 9.0, 144).reshape(12, 12),)
    return f(*arguments), arguments
