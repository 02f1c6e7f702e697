"""A view of an odd length as complex numbers ends the thread."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 1)


@cuda.jit("void(f8[::1])")
def kernel(out):
    i = cuda.grid(1)
    w = cuda.local.array(8, np.float64)
    out[i] = 0.0
    for k in range(20):
        _ = w[k:].view(np.complex128)
        out[i] += 1.5


def make_args():
    return (np.zeros(1),)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
