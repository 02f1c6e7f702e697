"""`at` indexes, but is also subtracted from and compared, so it must stay signed."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(x, out):
    i = cuda.grid(1)
    for k in range(out.shape[1]):
        at = i + k
        out[i, k] = x[at] * -at + min(at, k - 3)


def make_args():
    return np.arange(40.0), np.zeros((16, 12))


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
