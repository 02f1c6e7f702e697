"""`w` and `u` are one array, and `is` can tell."""

import numpy as np
from numba import njit


@njit("(float64[:, ::1],)")
def f(x):
    r = 0.0
    for i in range(x.shape[0]):
        v = np.array([x[i, 0], x[i, 1]])
        w = v
        u = v
        r += w[0] + u[1] + (w is u)
    return r


def run():
    arguments = (np.ones((2, 2)),)
    return f(*arguments), arguments
