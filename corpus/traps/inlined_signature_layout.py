"""The signature hides that the argument is in Fortran order, so it is summed by rows."""

import numpy as np
from numba import njit


@njit("f8[:](f8[:,:])")
def stats(m):
    return np.array([m.sum(), m[0, 0]])


@njit("f8[:,::1](f8[:,:,::1])")
def f(x):
    out = np.zeros((x.shape[0], 2))
    for i in range(x.shape[0]):
        out[i] = stats(x[i].T)
    return out


def run():
    arguments = (np.random.default_rng(0).normal(size=(4, 9, 9)),)
    return f(*arguments), arguments
