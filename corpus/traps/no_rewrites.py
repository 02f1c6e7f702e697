"""Under `no_rewrites=True` Numba does not fuse, so `a * a` wraps in uint8."""

import numpy as np
from numba import njit


@njit("int64(uint8[::1])", no_rewrites=True)
def kernel(a):
    return np.sum((a * a) // 2)


def run():
    return kernel(np.array([127], np.uint8))
