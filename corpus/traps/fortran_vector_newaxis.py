"""A column of a Fortran array is typed as Fortran, and so is the matrix made from it."""

import numpy as np
from numba import njit


@njit("f8(f8[::1,:])")
def f(p):
    c = p[:, 0] * 2.0
    c[0] = 1.0
    return np.sum(np.abs(c[:, None] - 0.3 * c[None, :]))


def run():
    arguments = (np.asfortranarray(np.random.default_rng(0).normal(size=(30, 3))),)
    return f(*arguments), arguments
