"""`m` is 3 only inside the branch, so it cannot bound a loop around it."""

import numpy as np
from numba import njit


@njit("void(f8[:, ::1], i8, i8)")
def f(x, n, m):
    for t in range(n * 3):
        if m == 3:
            x[t // m, t % m] += t
        else:
            x[0, 0] += 1


def run():
    arguments = (np.zeros((4, 4)), 4, 2)
    return f(*arguments), arguments
