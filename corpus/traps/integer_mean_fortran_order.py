"""The mean of integers is summed in floats, so the order matters."""

import numpy as np
from numba import njit


@njit("(int64[::1, :], int64)")
def f(stamps, start):
    return np.mean(stamps - start)


def run():
    stamps = np.array([[2**60, 1], [-(2**60), 1]])
    arguments = (np.asfortranarray(stamps), 0)
    return f(*arguments), arguments
