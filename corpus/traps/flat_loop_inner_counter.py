"""The new loops cannot count in `i`, which the loop inside uses."""

import numpy as np
from numba import njit


@njit("void(float64[:, ::1])")
def smear(x):
    n, m = x.shape
    for cell in range(n * m):
        for i in range(2):
            x[cell // m, cell % m] += i + cell % m // m


def run():
    x = np.zeros((3, 4))
    smear(x)
    return [x]
