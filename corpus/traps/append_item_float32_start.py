"""An item that starts as float32 and becomes float64 is appended in full."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1])")
def f(x):
    k = np.empty(0)
    c = np.float32(1.0)
    for i in range(x.shape[0]):
        k = np.append(k, c)
        c = c * x[i]
    return k


def run():
    return [f(np.array([0.1, 0.2, 0.3]))]
