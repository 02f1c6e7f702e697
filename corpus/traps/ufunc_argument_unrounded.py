"""Numba fuses `b * b` into the root, in 64 bits. In a buffer of its own it would wrap."""

import numpy as np
from numba import njit


@njit
def scale(b, out, n):
    for _ in range(n):
        out[0] += 1.0
        out *= np.sqrt(b * b)
    return out


def run():
    return scale(np.array([3, 200, 255], np.uint8), np.ones(3), 2)
