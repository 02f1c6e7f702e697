"""`u + u` wraps to int8 before `in`, but not once it is fused with `==`."""

import numpy as np
from numba import njit


@njit("(int8[::1],)")
def f(u):
    total = 0
    for t in range(-128, 300):
        if t in u + u:
            total += t
    return total


def run():
    return f(np.array([100], np.int8))
