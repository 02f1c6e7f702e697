"""A load that a test keeps in bounds, counts from the end, or follows the loop's own store."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 4)


@cuda.jit("void(i8[::1], i8[::1], i8[::1])")
def kernel(x, short, out):
    i = cuda.grid(1)
    total = 0
    for j in range(len(x)):
        if j > 2 and i * 10**5 < len(short):
            total += short[i * 10**5] + x[i - 1]
    kept = cuda.local.array(1, np.int64)
    kept[0] = 1
    for j in range(len(x)):
        if j != i:
            total += kept[0]
            kept[0] = j
    for j in range(len(x)):
        if j != i:
            out[i] = out[i] * 2 + total


def make_args():
    return np.arange(8) + 1, np.arange(2) + 5, np.ones(8, np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
