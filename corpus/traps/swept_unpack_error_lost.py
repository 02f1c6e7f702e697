"""Beside a closure, Numba drops an unused unpacking that would raise."""

import numpy as np
from numba import njit


@njit
def g(p):
    _a, _b = p
    return p * 2.0


@njit("(f8[:,::1],)")
def f(x):
    ks = [k + 0 for k in range(len(x))]
    for i in ks:
        x[i] = g(x[i])


def run():
    try:
        return f(np.ones((4, 3)))
    except Exception as error:
        return type(error).__name__
