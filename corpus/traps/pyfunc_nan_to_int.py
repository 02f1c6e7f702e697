"""As plain Python, a row store casts NaN to an integer without raising."""

import numpy as np
from numba import njit


@njit("(float64[:, :],)")
def f(x):
    out = np.zeros(x.shape, np.int64)
    for i in range(x.shape[0]):
        out[i] = x[i] * 2.0
    return out


def run():
    return [f(np.array([[np.nan, 1.5, 3, 4, 5]])), f.py_func(np.array([[np.nan, 1.5, 3, 4, 5]]))]
