"""Numba does not see that a row of the loop is part of `x`, and drops the store."""

import numpy as np
from numba import njit, prange


@njit("void(f8[:,:,::1])", parallel=True)
def f(x):
    for i in prange(x.shape[0]):
        for row in x[i]:
            row[:] = row * 2.0


def run():
    arguments = (np.ones((2, 2, 3)),)
    return f(*arguments), arguments
