"""`w` may be None, which raises only if the loop runs."""

import math

import numpy as np
from numba import njit


@njit
def first_above(x, level):
    for v in x:
        if v > level:
            return v
    return None


@njit("f8(f8[::1], i8)")
def f(x, n):
    w = first_above(x, 5.0)
    s = 0.0
    for k in range(n):
        s += math.tanh(w) * k
    return s


def run():
    arguments = (np.zeros(3), 0)
    return f(*arguments), arguments
