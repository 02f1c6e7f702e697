"""Times a Fortran matrix, one of any layout gives a Fortran result, and a C one a C result."""

import numpy as np
from numba import njit


@njit("f8(f8[:, :], f8[::1, :])")
def f(x, y):
    s = 0.0
    for _ in range(2):
        s += np.sum(x * y)
    return s


def run():
    arguments = (
        np.random.default_rng(0).normal(size=(20, 30)),
        np.random.default_rng(1).normal(size=(30, 20)).T,
    )
    return f(*arguments), arguments
