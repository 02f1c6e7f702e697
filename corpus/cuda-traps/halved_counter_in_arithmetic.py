"""Counters that go below zero or past 2**32, and differences that a uint32 would wrap."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit("void(i8[:, ::1])")
def kernel(out):
    me = cuda.threadIdx.x
    half = cuda.blockDim.x // 2
    while half > 0:
        out[me, 0] += (me - half) // 2 - half
        out[me, half - 3] += 1
        half //= 2
    span = me + 1
    while span < 2**34:
        span *= 2
    left = cuda.blockDim.x
    while left >= 0:
        left -= 3
    out[me, 1] += span + left


def make_args():
    return (np.zeros((4, 5), np.int64),)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
