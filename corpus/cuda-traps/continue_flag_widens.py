"""A value assigned just before `continue` never reaches the rest of the turn, nor does its type."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit
def kernel(x, out):
    for i in range(x.shape[0]):
        v = x[i]
        if i % 2 == 0:
            if v < 0.3:
                v = 0.0
                out[i] = v
                continue
            out[0] += 1
        out[i] = v * v


def make_args():
    return np.random.default_rng(0).random(40).astype(np.float32), np.zeros(40)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
