"""Under `parallel=True`, Numba gives an empty slice a negative length."""

import numpy as np
from numba import njit


@njit("(f8[::1],)", parallel=True)
def f(u):
    d = u[1:-1] * 2.0
    return np.where(d > 0, d, 0.0)


def run():
    try:
        return f(np.ones(1))
    except Exception as error:
        return type(error).__name__
