"""The variable that takes the count still holds the length that its loop needs."""

import numpy as np
from numba import njit


@njit("f8(f8[::1], f8)")
def f(a, s):
    n = len(a)
    mean = a.sum() / max(n, 1)
    n = np.count_nonzero(a > mean)
    return n * s


def run():
    arguments = (np.arange(5.0), 2.0)
    return f(*arguments), arguments
