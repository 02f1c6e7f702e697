"""The loop writes to a large global array through its argument."""

import math

import numpy as np
from numba import njit

FIELD = np.zeros(200_000)


@njit("void(float64[::1])")
def grow(x):
    for _ in range(5):
        x[0] += math.sqrt(FIELD[0])


def run():
    FIELD[0] = 1.0
    grow(FIELD)
    return FIELD[0]
