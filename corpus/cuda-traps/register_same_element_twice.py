"""Column -1, a row view and a device function all reach the element that is summed."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit(device=True)
def first(table, i):
    return table[i, 0]


@cuda.jit
def kernel(x, a, b, c):
    i = cuda.grid(1)
    for k in range(x.shape[0]):
        a[i, 0] += x[k]
        a[i, -1] *= 0.5
    row = b[i]
    for k in range(x.shape[0]):
        b[i, 0] += x[k] + row[0]
    for k in range(x.shape[0]):
        c[i, 0] += x[k] + first(c, i)


def make_args():
    return np.arange(12.0), np.ones((16, 1)), np.ones((16, 1)), np.ones((16, 1))


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
