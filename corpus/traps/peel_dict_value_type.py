"""The first store in the source gives the dict its type."""

import numpy as np
from numba import njit


@njit("f8(f4[::1])")
def f(x):
    n = x.shape[0]
    r = dict()
    for i in range(n):
        if i == n - 1:
            r[i] = 0.1
        else:
            r[i] = x[i]
    return r[n - 1]


def run():
    arguments = (np.ones(20, np.float32),)
    return f(*arguments), arguments
