"""The int8 element wraps on every turn, and the second loop ends the thread early."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(x, small, partial):
    i = cuda.grid(1)
    for k in range(x.shape[0]):
        small[i] += x[k] + i
        if small[i] < 0:
            small[i] //= 3
    for k in range(x.shape[0]):
        partial[i] += x[k]
        if k == i:
            return


def make_args():
    return np.arange(20) * 9, np.zeros(16, dtype=np.int8), np.zeros(16, dtype=np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
