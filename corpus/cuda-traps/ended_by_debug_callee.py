"""Only the device function is compiled with `debug`, and its division ends the thread."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 1)


@cuda.jit(device=True, debug=True, opt=False)
def ratio(a, b):
    return a // b


@cuda.jit("void(i8, i8[::1])")
def kernel(n, out):
    i = cuda.grid(1)
    out[i] = 0
    for k in range(n):
        out[i] += ratio(100, 3 - k)


def make_args():
    return 6, np.zeros(1, np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
