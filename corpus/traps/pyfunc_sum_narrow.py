"""As plain Python, a sum of uint8 elements from a bare 0 wraps."""

import numpy as np
from numba import njit


@njit("int64(uint8[::1])")
def kernel(a):
    return np.sum(a + 1)


def run():
    a = np.array([100, 100, 100], np.uint8)
    return kernel(a), int(kernel.py_func(a))
