"""A uint64 from 2**63 up turns negative once an int64 is added."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit("void(u8[::1], i8[::1])")
def f(p, o):
    t = cuda.grid(1)
    h = p[t] + t
    if h < o.shape[0]:
        o[t] = h % 7


def make_args():
    return np.full(8, 2**63 + 5, np.uint64), np.zeros(8, np.int64)


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
