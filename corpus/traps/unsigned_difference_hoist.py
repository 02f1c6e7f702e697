"""A difference of uint8, plus 1, may be zero."""

import math

import numpy as np
from numba import njit


@njit("f8(u1[::1], i8)")
def f(a, n):
    d = a[0] - a[1] + 1
    s = 0.0
    for i in range(n):
        s += math.tanh(1 / d) * i
    return s


def run():
    arguments = (np.array([2, 3], np.uint8), 0)
    return f(*arguments), arguments
