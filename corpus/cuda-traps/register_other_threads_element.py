"""Only one thread updates the element, and no thread touches one for an empty row."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(owners, starts, x, one, sums):
    i = cuda.grid(1)
    for k in range(x.shape[0]):
        if owners[k] == i:
            one[0] += x[k]
    for k in range(starts[i], starts[i + 1]):
        sums[i] += x[k]


def make_args():
    starts = np.minimum(np.arange(17) * 3, 12)
    return np.full(12, 3), starts, np.arange(12.0), np.zeros(1), np.zeros(4)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
