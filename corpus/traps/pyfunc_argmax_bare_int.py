"""As plain Python, a bare position minus a uint8 wraps."""

import numpy as np
from numba import njit


@njit("int64(float64[::1], uint8)")
def kernel(x, s):
    return np.argmax(x * x) - s


def run():
    args = np.array([2.0, 1.0]), np.uint8(1)
    return kernel(*args), kernel.py_func(*args)
