"""The test for a zero modulus must not draw a second number."""

import numpy as np
from numba import njit


@njit
def f(n):
    out = np.zeros((5, 3))
    for i in range(n):
        w = np.full(3, 7.0) % np.random.rand()
        out[i] += w
    return out


@njit
def seed():
    np.random.seed(1)


def run():
    seed()
    arguments = (4,)
    return f(*arguments), arguments
