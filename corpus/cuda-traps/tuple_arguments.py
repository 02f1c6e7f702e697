"""A tuple is indexed like an array, but has no shape for the size check to read."""

import numpy as np
from numba import cuda

ENTRY = "weighted_parts"
LAUNCH = (2, 4)


@cuda.jit
def weighted_parts(parts, weights, out):
    i = cuda.grid(1)
    for k in range(len(weights)):
        for j in range(parts[k].shape[0]):
            out[i] += weights[k] * parts[k][j]


def make_args():
    return (np.arange(3.0), np.arange(5.0)), (0.5, 2.0), np.zeros(8)


def run():
    args = make_args()
    weighted_parts[LAUNCH](*args)
    return args
