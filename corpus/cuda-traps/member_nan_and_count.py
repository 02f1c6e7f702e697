"""NaN is in no tuple, and two tests add up to 2."""

import math

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (2, 8)


@cuda.jit
def kernel(x, out):
    i = cuda.grid(1)
    out[i] = (x[i] in (1.0, 2.0)) + (x[i] not in (0.0, math.nan))


def make_args():
    return np.array([np.nan, 1.0, 0.0, 2.5] * 4), np.zeros(16)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
