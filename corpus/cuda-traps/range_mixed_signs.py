"""With these bounds `range` counts in uint64, so its first value is 2**64 - 2."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit
def f(a, b, x, out):
    i = cuda.grid(1)
    for k in range(a, b):
        out[i] += x[k + 2] * (k * 0.5)


def make_args():
    return np.int8(-2), np.uint64(3), np.ones(20), np.zeros(8)
