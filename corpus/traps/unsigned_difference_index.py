"""A difference of unsigned integers is negative again in a sum with signed ones."""

import numpy as np
from numba import njit


@njit("void(f8[::1], u4, u4, i8)")
def f(o, a, b, n):
    d = a - b
    for k in range(n):
        o[k + d] += k


def run():
    arguments = (np.zeros(40)[10:], 2, 5, 10)
    return f(*arguments), arguments
