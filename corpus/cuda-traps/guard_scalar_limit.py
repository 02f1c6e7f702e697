"""A huge scalar means no limit; the loop is bounded by the array."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit("void(float64[::1], float64[::1], int64)")
def kernel(x, out, limit):
    t = cuda.grid(1)
    if limit > 0:
        for i in range(min(limit, x.shape[0])):
            out[t] += x[i]


def make_args():
    return np.arange(10.0), np.zeros(4), 2**63 - 1


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
