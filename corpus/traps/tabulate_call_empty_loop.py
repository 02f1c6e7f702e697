"""`j / n` cannot raise inside `range(n)`, but can in a table that is filled before it."""

import math

import numpy as np
from numba import njit


@njit("void(float64[:, ::1])")
def ripple(x):
    n, m = x.shape
    for i in range(n):
        for j in range(m):
            x[i, j] += math.sin(j / n)
            x[i, j] *= math.cos(j * 0.1)


def attempt(fn, *args):
    try:
        return fn(*args)
    except ZeroDivisionError as exc:
        return type(exc).__name__


def run():
    grids = [np.ones((n, 4)) for n in (3, 0)]
    return [[attempt(ripple, x) for x in grids], grids]
