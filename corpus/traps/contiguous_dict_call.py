"""With a contiguous argument, the row and the column in the dict would have two types."""

import numpy as np
from numba import njit


@njit("f8(f8[:,:])")
def f(a):
    d = dict()
    d[0] = a[0]
    d[1] = a[:, 0]
    s = 0.0
    for i in range(2):
        s += d[i][1]
    return s


def run():
    arguments = (np.ones((4, 4)),)
    return f(*arguments), arguments
