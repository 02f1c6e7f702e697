"""Differences of quotients and remainders are negative; as uint64 they would wrap."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(image, out):
    i = cuda.grid(1)
    row, col = divmod(i, image.shape[1])
    band = i // image.shape[0]
    out[i, 0] = row - col
    out[i, 1] = -band
    out[i, 2] = min(i % image.shape[0], i - 5)


def make_args():
    return np.zeros((3, 5)), np.zeros((16, 3))


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
