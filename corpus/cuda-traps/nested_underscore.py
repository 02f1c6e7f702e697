"""Nested loops over `_` need no hidden counter named `__next`."""

import numpy as np
from numba import cuda

ENTRY = "underscore"
LAUNCH = (2, 4)


@cuda.jit
def underscore(x, a, out, n):
    v = x[cuda.grid(1)]
    for _ in range(100):
        for _ in range(20):
            v = v * v - 0.1
    out[cuda.grid(1)] = v


def make_args():
    rng = np.random.default_rng(0)
    return rng.random(40).astype(np.float32), rng.random((12, 9)), np.zeros(40), 7


def run():
    args = make_args()
    underscore[LAUNCH](*args)
    return args
