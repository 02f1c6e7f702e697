"""An item that starts as an int and becomes a float is appended as a float."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1])")
def f(x):
    k = np.empty(0)
    c = 0
    for i in range(x.shape[0]):
        k = np.append(k, c)
        c += x[i]
    return k


def run():
    return [f(np.array([0.5, 0.25, 1.125]))]
