"""Under `parallel=True`, Numba gives an empty slice a negative length."""

import numpy as np
from numba import njit


@njit("(f8[::1],)", parallel=True)
def f(u):
    w = np.clip(u[1:-1], 0.0, 1.0)
    if u[0] > 1000:
        w[0] = 0.0
    return w * 2.0


def run():
    try:
        return f(np.ones(1))
    except Exception as error:
        return type(error).__name__
