"""One vector of random numbers is shared by all rows, and its parameter is itself drawn."""

import numpy as np
from numba import njit


@njit
def drift(n):
    np.random.seed(7)
    x = np.zeros((n, 3))
    for i in range(n):
        x[:] = x + np.random.randn(3)
        x[i] += np.random.normal(np.random.random(), 1.0, 3)
    return x, np.random.random()


def run():
    return [drift(0), drift(5)]
