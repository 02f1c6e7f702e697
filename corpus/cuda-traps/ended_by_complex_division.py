"""A complex division by zero ends the thread, even without `debug`."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 1)


@cuda.jit("void(c16, f8[::1])")
def kernel(z, out):
    i = cuda.grid(1)
    out[i] = 0.0
    for k in range(20):
        out[i] += (1.0 / (z - k)).real


def make_args():
    return 3 + 0j, np.zeros(1)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
