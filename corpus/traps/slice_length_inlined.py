"""Under `parallel=True`, Numba gives an empty slice a negative length."""

import numpy as np
from numba import njit, prange


@njit
def pad(r):
    return np.array([1.0 * len(r), 2.0])


@njit("(f8[:,::1],)", parallel=True)
def f(u):
    o = np.zeros((len(u), 2))
    for i in prange(len(u)):
        o[i] = pad(u[i, 1:-1])
    return o


def run():
    try:
        return f(np.ones((3, 1)))
    except Exception as error:
        return type(error).__name__
