"""Beside a closure, Numba drops an unused unpacking that would raise."""

import numpy as np
from numba import njit


@njit("(f8[:,::1],)")
def f(w):
    s = 0.0
    for _a, _b in w:
        s += np.array([s + k for k in range(3)]).sum()
    return s


def run():
    try:
        return f(np.ones((4, 3)))
    except Exception as error:
        return type(error).__name__
