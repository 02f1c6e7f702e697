"""As plain Python, `math.log2(0)` raises, and an empty loop never asked for it."""

import math

import numpy as np
from numba import njit


@njit("f8(f8[::1])")
def f(x):
    n = x.shape[0]
    s = 0.0
    for i in range(n):
        s += x[i] * math.log2(n)
    return s


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 0),)
    return [f.py_func(*arguments), arguments]
