"""An element takes a 0-d view, which changes while a loop writes its base."""

import numpy as np
from numba import njit


@njit
def f(x, pivot):
    if x.ndim != 1 or x.dtype.type is not np.float64:
        raise ValueError("needs a float64 vector")
    log = np.zeros(1)
    log[0] = pivot
    x[:] = x / pivot
    return log


def run():
    x = np.array([2.0, 4.0, 6.0])
    f(x, x[0, ...])
    return x
