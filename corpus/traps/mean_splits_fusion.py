"""A test for no elements would end the basic block, and `a * a` would wrap on its own."""

import numpy as np
from numba import njit


@njit("f8[:,:](u1[:,:], f8[::1])")
def f(a, x):
    return a * a - np.mean(x * x)


def run():
    arguments = (np.full((2, 2), 200, np.uint8), np.ones(3))
    return f(*arguments), arguments
