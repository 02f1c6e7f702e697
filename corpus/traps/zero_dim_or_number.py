"""A 0-d array divides by zero quietly, and changes with the array that it is a view of."""

import numpy as np
from numba import njit


@njit
def f(x, s):
    assert x.ndim == 2 and x.dtype.type is np.float64 and np.shape(s) == () and np.isrealobj(s)
    for t in range(x.shape[0]):
        x[t] = x[t] * s + 1 / s


@njit
def scale(x, s):
    assert x.ndim == 2 and x.dtype.type is np.float64 and np.shape(s) == () and np.isrealobj(s)
    sums = np.ones(x.shape)
    for t in range(x.shape[0]):
        x[t] *= s
        sums[t] += s
    return sums


def attempt(fn, *args):
    try:
        return fn(*args)
    except ArithmeticError as exc:
        return type(exc).__name__


def run():
    x, y = np.full((2, 3), 2.0), np.ones((2, 3))
    y += scale(x, x[0, 1, ...])
    return [attempt(f, x, x[0, 1, ...]), x, attempt(f, y, np.array(0.0)), attempt(f, y, 0.0), y]
