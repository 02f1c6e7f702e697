"""The global is in Fortran order, and so is its product with a matrix of any layout."""

import numpy as np
from numba import njit

W = np.random.default_rng(1).normal(size=(30, 20)).T


@njit("f8(f8[:, :])")
def f(x):
    s = 0.0
    for _ in range(2):
        s += np.sum(x * W)
    return s


def run():
    arguments = (np.random.default_rng(0).normal(size=(20, 30)),)
    return f(*arguments), arguments
