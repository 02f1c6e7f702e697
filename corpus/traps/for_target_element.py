"""An element of a short array is the target of a loop."""

import numpy as np
from numba import njit


@njit
def kernel(n):
    r = 0.0
    for _ in range(n):
        v = np.zeros(2)
        for v[0] in range(3):
            r += v[0] + v[1]
    return r


def run():
    return kernel(2)
