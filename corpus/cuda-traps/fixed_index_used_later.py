"""An index that a loop leaves alone may be negative, or a number again afterwards."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 4)


@cuda.jit("void(i8[:, ::1], i8[:, ::1])")
def kernel(x, out):
    i = cuda.grid(1)
    before = i - 1
    for k in range(x.shape[1]):
        out[i, k] = x[i, k] + x[before, k] * x[before, 0]
    out[i, 0] = (i - x.shape[0]) // 2 + -i


def make_args():
    return np.arange(24).reshape(8, 3), np.zeros((8, 3), np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
