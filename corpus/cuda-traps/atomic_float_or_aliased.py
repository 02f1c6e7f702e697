"""A float32 sum rounds on every turn, and the counter is an element of the input."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(x, total, values, count):
    for k in range(x.shape[0]):
        cuda.atomic.add(total, 0, x[k])
    for k in range(values.shape[0]):
        cuda.atomic.add(count, 0, values[k] % 5)


def make_args():
    values = np.arange(1, 13)
    return np.full(12, 0.1, np.float32), np.zeros(1, np.float32), values, values[6:]


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
