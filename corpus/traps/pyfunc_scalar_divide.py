"""As plain Python, dividing by a zero element gives inf."""

import numpy as np
from numba import njit


@njit(error_model="numpy")
def f(n):
    out = np.zeros(n)
    for i in range(n):
        v = np.array([i - 1.0, 2.0])
        out[i] = v[1] / v[0]
    return out


def run():
    return [f(3), f.py_func(3)]
