"""The state only grows, until it wraps; its top byte then indexes from the end."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(table, out):
    i = cuda.grid(1)
    state = i
    for k in range(out.shape[1]):
        state = state * 1103515245 + 12345
        out[i, k] = table[state // 2**56] + table[k - i]


def make_args():
    return np.arange(256), np.zeros((16, 20), dtype=np.int64)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
