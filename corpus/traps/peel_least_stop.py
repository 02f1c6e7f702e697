"""The loop is empty, but one less than its stop is the greatest integer."""

import numpy as np
from numba import njit


@njit("void(f8[::1], i8)")
def f(x, m):
    for i in range(m):
        if i == m - 1:
            x[0] = 7.0
        else:
            x[0] += 1.0
        assert x[0] < 20


def run():
    arguments = (np.zeros(1), -(2**63))
    return f(*arguments), arguments
