"""A store to a slice of another length ends the thread."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 1)


@cuda.jit("void(i8, i4[::1])")
def kernel(n, steps):
    w = cuda.local.array(8, np.float64)
    for k in range(n):
        cuda.atomic.add(steps, 0, 1)
        w[k : k + 2] = (1.0, 2.0)


def make_args():
    return 10, np.zeros(1, np.int32)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
