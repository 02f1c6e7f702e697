"""As plain Python, `n * m` wraps in uint8."""

import numpy as np
from numba import njit


@njit("f8(u1, u1, f8[:, ::1])")
def f(n, m, x):
    assert n == x.shape[0] and m == x.shape[1]
    return np.mean(x * x)


def run():
    arguments = (np.uint8(20), np.uint8(20), np.ones((20, 20)))
    return f.py_func(*arguments), arguments
