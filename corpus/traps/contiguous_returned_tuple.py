"""With a contiguous argument, the arrays that the callee returns would have two types."""

import numpy as np
from numba import njit


@njit
def halves(a):
    return a[::2], a


@njit("f8(f8[:])")
def f(a):
    s = 0.0
    for h in halves(a):
        s += h.sum()
    return s


def run():
    arguments = (np.ones(4),)
    return f(*arguments), arguments
