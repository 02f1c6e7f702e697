"""As plain Python, `c` has no value where the loop is empty."""

import math

import numpy as np
from numba import njit


@njit("f8(f8[::1],f8)")
def f(x, a):
    if x.shape[0] > 0:
        c = a + 1
    s = 0.0
    for i in range(x.shape[0]):
        s += x[i] * math.erf(c)
    return s


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 0), 1.0)
    return [f.py_func(*arguments), arguments]
