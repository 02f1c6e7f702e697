"""A name is a float only on the path that continues; the rest of the turn indexes with it."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit
def kernel(x, out):
    for i in range(x.shape[0]):
        k = i
        if i % 2 == 0:
            if x[i] < 0.3:
                k = x[i]
                out[i] = k
                continue
            out[0] += 1
        out[k] += 1


def make_args():
    return np.random.default_rng(0).random(40).astype(np.float32), np.zeros(40)


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
