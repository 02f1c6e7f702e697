"""An array stored in a dict is a new one on every turn."""

import numpy as np
from numba import njit


@njit("float64(float64[:, ::1])")
def f(x):
    d = {}
    for i in range(x.shape[0]):
        t = x[i] * 2.0
        t[0] = 1.0
        d[i] = t
    return d[0][1]


def run():
    return [f(np.arange(18.0).reshape(3, 6))]
