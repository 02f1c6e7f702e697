"""Cut to 32 bits, -1 and 2**32 + 1 would equal values of the counter."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit("void(i8[::1])")
def kernel(out):
    me = cuda.threadIdx.x
    below, above = me - 1, me + 2**32
    j = np.uint32(0)
    while j < 40:
        out[me] += (j == above) + 2 * (j > below) + 4 * (j != me)
        j = np.uint32(j + 1)


def make_args():
    return (np.zeros(4, np.int64),)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
