"""A callee with `no_rewrites=True` would be fused if it were inlined."""

import numpy as np
from numba import njit


@njit(no_rewrites=True)
def half_square(a):
    return (a * a) // 2


@njit("int64(uint8[:, ::1])")
def kernel(a):
    r = 0
    for i in range(len(a)):
        r += np.sum(half_square(a[i]))
    return r


def run():
    return kernel(np.array([[127]], np.uint8))
