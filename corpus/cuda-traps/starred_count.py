"""After `*row`, the second argument is not the second parameter."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 1)


@cuda.jit(device=True)
def first_above(x, n, level):
    for k in range(n):
        if x[k] > level:
            return k
    return -1


@cuda.jit("void(f8[::1], i4, f8, i4[::1])")
def kernel(x, n, level, out):
    row = (x, n)
    out[cuda.grid(1)] = first_above(*row, level)


def make_args():
    return np.array([1.2, 1.5, 2.5]), np.int32(3), 1.9, np.zeros(1, np.int32)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
