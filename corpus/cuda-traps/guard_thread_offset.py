"""Each thread takes 12 values from its own 64-bit stream; no array is large."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit
def kernel(out):
    t = cuda.grid(1)
    for i in range(t * 2**32, t * 2**32 + 12):
        out[t] += i % 7


def make_args():
    return (np.zeros(4, np.int64),)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
