"""Making a new array does not write to the view that its name held before."""

import numpy as np
from numba import njit


@njit("float64(float64[:, ::1])")
def f(x):
    t = np.zeros(x.shape[1])
    s = 0.0
    if x[0, 0] < 0:
        t = x[0]
        s += t[1]
        for _ in range(x.shape[0]):
            t = np.zeros(x.shape[1])
            break
        else:
            return s
    return s + t[2]


def run():
    x = np.arange(18.0).reshape(3, 6) - 1.0
    return [f(x), x]
