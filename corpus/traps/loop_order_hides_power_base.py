"""From a table, LLVM no longer sees the 8.0, and computes the power another way."""

import numpy as np
from numba import njit


@njit("float64[:, ::1](float64[:, ::1])")
def f(a):
    n, m = a.shape
    out = np.zeros((n, m))
    for j in range(m):
        offset, base = j * 0.5, 8.0
        for i in range(n):
            out[i, j] = base ** a[i, j] + offset
    return out


def run():
    arguments = (np.linspace(1.0, 9.0, 144).reshape(12, 12),)
    return f(*arguments), arguments
