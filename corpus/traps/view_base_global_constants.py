"""A block of one global array is no block of another."""

import numpy as np
from numba import njit

SX = np.array([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
SY = np.array([[-1.0, -2, -1], [0, 0, 0], [1, 2, 1]])


@njit("f8(f8)")
def f(s):
    kx = SX
    ky = SY
    top = ky[:2, :]
    return np.sum(top * s) + kx[0, 0]


def run():
    return f(1.5)
