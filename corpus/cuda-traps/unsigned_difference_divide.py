"""A difference of uint8 wraps in uint64, and adding 1 makes it a negative int64."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit("void(u1[::1], u1[::1], i8[::1])")
def f(a, b, o):
    t = cuda.grid(1)
    d = a[t] - b[t] + 1
    if d < 256:
        o[t] = d // 3


def make_args():
    return np.zeros(8, np.uint8), np.arange(8, dtype=np.uint8), np.zeros(8, np.int64)


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
