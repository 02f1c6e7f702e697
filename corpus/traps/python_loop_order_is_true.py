"""As plain Python, a flag from an array is never `True` itself."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def f(a):
    n, m = a.shape
    out = np.zeros(m)
    for j in range(m):
        found = False
        for i in range(n):
            if a[i, j] > 5:
                found = True
        if found is True:
            out[j] = 1.0
    return out


def run():
    arguments = (np.linspace(1.0, 9.0, 144).reshape(12, 12),)
    return f.py_func(*arguments), arguments
