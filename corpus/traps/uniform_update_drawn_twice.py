"""The test for a zero modulus must not draw a second number."""

import numpy as np
from numba import njit


@njit
def f(x):
    for i in range(x.shape[0]):
        x[i, :3] += np.full(3, 7.0) % np.random.rand()


@njit
def seed():
    np.random.seed(1)


def run():
    seed()
    arguments = (np.zeros((4, 3)),)
    return f(*arguments), arguments
