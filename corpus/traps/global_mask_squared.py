"""NumPy squares booleans as int8."""

import numpy as np
from numba import njit

MASK = (np.arange(3) > 0) ** 2


@njit("void(float64[:, ::1])")
def scale(x):
    if x.shape[1] != 3:
        raise ValueError("three columns")
    for i in range(x.shape[0]):
        t = MASK.copy()
        t[0] = 100 * i
        x[i] = x[i] * t


def run():
    x = np.ones((4, 3))
    scale(x)
    return x[:, 0]
