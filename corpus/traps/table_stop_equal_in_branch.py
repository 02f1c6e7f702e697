"""`order` is 12 only inside the branch, so it cannot size a table outside."""

import numpy as np
from numba import njit


@njit("f8(i8, i8)")
def f(n, order):
    s = 0.0
    for i in range(n):
        if order == 12:
            for j in range(order):
                s += i * np.cos(0.1 * j)
    return s


def run():
    arguments = (3, -1)
    return f(*arguments), arguments
