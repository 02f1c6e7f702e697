"""`max(nan, 0)` is NaN on CUDA, but 0 once both are float32."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit("void(float32[::1], float32[::1])")
def kernel(x, out):
    i = cuda.grid(1)
    out[i] = max(0.1 * x[i], 0)


def make_args():
    return np.array([np.nan, -1, 2, 3] * 4, np.float32), np.zeros(16, np.float32)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
