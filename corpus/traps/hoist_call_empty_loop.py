"""`1 / n` cannot raise inside `range(n)`, but can before it."""

import math

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1])")
def shifted(x):
    n = x.shape[0]
    out = np.empty(n)
    for i in range(n):
        out[i] = x[i] * math.tanh(1 / n) - x.sum()
    return out


def attempt(fn, *args):
    try:
        return fn(*args)
    except ZeroDivisionError as exc:
        return type(exc).__name__


def run():
    return [attempt(shifted, np.arange(float(n))) for n in (3, 0)]
