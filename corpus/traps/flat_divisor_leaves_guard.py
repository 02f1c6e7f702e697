"""Outside its test, the divisor would divide by zero."""

import numpy as np
from numba import njit


@njit("void(f8[:, ::1], i8, i8)")
def f(x, n, parts):
    for t in range(n):
        if parts > 0:
            x[t // max(n // parts, 1), t % max(n // parts, 1)] += t
        else:
            x[0, 0] += t


def run():
    arguments = (np.zeros((4, 4)), 12, 0)
    return f(*arguments), arguments
