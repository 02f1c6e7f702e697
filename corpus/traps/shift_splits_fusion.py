"""Numba fuses a shift with the division around it, and does not wrap it to uint8."""

import numpy as np
from numba import njit


@njit("int64(uint8[::1], uint8)")
def kernel(a, b):
    return np.sum((a << b) // 2)


def run():
    return kernel(np.array([127], np.uint8), np.uint8(3))
