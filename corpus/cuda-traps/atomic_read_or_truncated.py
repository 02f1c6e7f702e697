"""The count is read as it grows, each float is truncated, and a maximum sees each step."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(x, counts):
    for _ in range(x.shape[0]):
        if counts[0] < 20:
            cuda.atomic.add(counts, 0, 1)
    for k in range(x.shape[0]):
        cuda.atomic.add(counts, 1, x[k])
    for _ in range(x.shape[0]):
        cuda.atomic.add(counts, 2, 1)
        cuda.atomic.max(counts, 2, 7)


def make_args():
    return np.full(12, 1.75), np.zeros(3, dtype=np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
