"""As plain Python a position is NumPy's int64; with a bare one, `c[j] * (j + 50)` wraps."""

import numpy as np
from numba import njit


@njit("(boolean[::1], int8[::1])")
def f(m, c):
    s = 0
    for _r in range(2):
        for j in np.where(m)[0]:
            s += c[j] * (j + 50)
    return s


def run():
    return int(f.py_func(np.array([True]), np.array([100], np.int8)))
