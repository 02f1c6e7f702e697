"""Under `parallel=True`, Numba gives an empty slice a negative length."""

import numpy as np
from numba import njit, prange


@njit("(f8[:,::1],)", parallel=True)
def f(u):
    o = np.zeros(len(u))
    for i in prange(len(u)):
        r = u[i, 1:-1]
        d = r * 2.0
        o[i] = np.sum(d * d) + len(d)
    return o


def run():
    try:
        return f(np.ones((3, 1)))
    except Exception as error:
        return type(error).__name__
