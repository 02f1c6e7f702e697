"""A loop up to an unsigned length has an unsigned counter, which unifies with 0 to a float."""

import math

import numpy as np
from numba import njit


@njit
def f(n):
    d = np.zeros(n)
    for i in range(n):
        d[i] = math.cos(i)
    return np.argmin(np.abs(d - 0.3))


def run():
    arguments = (np.uint32(7),)
    return f(*arguments), arguments
