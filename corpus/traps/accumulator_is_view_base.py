"""The variable that takes the sum still holds the array that is summed."""

import numpy as np
from numba import njit


@njit("f8(f8[:, ::1])")
def f(x):
    v = x[1:, 1:]
    x = np.sum(v * v)
    return 2.0 * x


def run():
    arguments = (np.ones((3, 3)),)
    return f(*arguments), arguments
