"""A test for an empty mean would have `x` read before the callee writes it."""

import numpy as np
from numba import njit


@njit
def bump(x):
    x[0] += 1.0
    return 1.0


@njit("f8[::1](f8[::1])")
def f(x):
    return (x + 1.0) * np.mean(x[1:] * 2.0) * bump(x)


def run():
    return f(np.array([1.0, 2.0, 3.0]))
