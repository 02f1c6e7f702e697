"""With the conditional moved out, Numba would read `x` after the callee has written it."""

import numpy as np
from numba import njit


@njit
def bump(x):
    x[0] += 1.0
    return 1.0


@njit("f8[::1](f8[::1], b1)")
def f(x, c):
    return (x + 1.0) * np.sum(x * (2.0 if c else 3.0)) * bump(x)


def run():
    return f(np.array([1.0, 2.0, 3.0]), True)
