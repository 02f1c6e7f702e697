"""With a contiguous `x` the product is in C order, which the return type rejects."""

import numpy as np
from numba import njit


@njit("f8[::1, :](f8[:, :], f8[::1, :])")
def f(x, y):
    for i in range(len(x)):
        x[i, 0] = 0.0
    return x * y


def run():
    arguments = (np.ones((2, 3)), np.ones((3, 2)).T)
    return f(*arguments), arguments
