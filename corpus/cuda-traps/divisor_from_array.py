"""A divisor from an array may be negative, zero or huge, and a remainder may then be negative."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 4)


@cuda.jit
def kernel(divisors, out):
    i = cuda.grid(1)
    for k in range(divisors.shape[0]):
        rest = i % divisors[k]
        out[i, k, 0] = i // divisors[k]
        out[i, k, 1] = rest
        out[i, k, 2] = rest // divisors[0]
        out[i, k, 3] = (i - 3) // divisors[k]


def make_args():
    divisors = np.array([3, 1, -1, -3, 0, 2**32 - 1, 2**32, 2**32 + 2, -(2**32) - 2, -(2**63)])
    return divisors, np.zeros((8, 10, 4), np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
