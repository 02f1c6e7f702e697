"""An approximate 6 / 3 or root of 9 may come out just under a whole number."""

import math

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 4)


@cuda.jit(device=True)
def length(x):
    return math.sqrt(x)


@cuda.jit("void(f4[::1], f4[::1], i8[::1])")
def kernel(x, out, cells):
    i = cuda.grid(1)
    out[i] = x[i] / x[1]
    cells[i] = int(length(x[i]))


def make_args():
    return np.arange(8, dtype=np.float32) ** 2, np.zeros(8, np.float32), np.zeros(8, np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
