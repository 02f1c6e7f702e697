"""A difference of unsigned integers is negative again in a sum with signed ones."""

import numpy as np
from numba import cuda

ENTRY = "f"
LAUNCH = (2, 4)


@cuda.jit("void(f8[::1], u4[::1], f8[::1])")
def f(x, p, o):
    t = cuda.grid(1)
    d = p[0] - p[1]
    k = 0
    while k < 10:
        o[t] += x[t + k + d]
        k += 1


def make_args():
    return np.arange(50.0)[10:], np.array([2, 5], np.uint32), np.zeros(8)


def run():
    args = make_args()
    f[LAUNCH](*args)
    return args
