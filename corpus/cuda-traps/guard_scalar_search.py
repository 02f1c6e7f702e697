"""A search over 64-bit candidates, bounded by a scalar argument."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit("void(int64[::1], int64, int64)")
def kernel(out, lo, hi):
    if lo < 0 or hi < 0:
        return
    t = cuda.grid(1)
    for candidate in range(lo + t, hi, cuda.gridsize(1)):
        out[t] += candidate % 7


def make_args():
    return np.zeros(4, np.int64), 10**10, 10**10 + 50


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
