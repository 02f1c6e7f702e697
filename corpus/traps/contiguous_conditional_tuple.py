"""With contiguous arguments, the arrays in the tuple would have two types."""

import numpy as np
from numba import njit


@njit("f8(f8[:], f8[:])")
def f(a, b):
    s = 0.0
    for i in range(2):
        pair = (a, b[::2]) if i else (a, b)
        s += pair[i][0]
    return s


def run():
    arguments = (np.ones(3), np.ones(3))
    return f(*arguments), arguments
