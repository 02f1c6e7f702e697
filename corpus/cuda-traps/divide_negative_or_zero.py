"""A negative dividend rounds down, and an empty axis divides to 0."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(empty, out):
    i = cuda.grid(1)
    out[i, 0] = (i - 7) // out.shape[1]
    out[i, 1] = (i - 7) % out.shape[1]
    out[i, 2] = i // empty.shape[0] + i % empty.shape[0] - 1


def make_args():
    return np.zeros(0), np.zeros((16, 3), dtype=np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
