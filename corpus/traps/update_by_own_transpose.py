"""A transpose is a view, so the update reads what it has just written."""

import numpy as np
from numba import njit


@njit
def f(x):
    n, _ = x.shape
    out = np.zeros((n, 2, 2))
    for i in range(n):
        out[i, 0, 1] = x[i, 0]
        out[i, 1, 0] = x[i, 1]
        out[i] += out[i].T
    return out


def run():
    arguments = (np.array([[1.0, 2.0]]),)
    return f(*arguments), arguments
