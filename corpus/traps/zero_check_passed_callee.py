"""`g` inherits `error_model` from a kernel that it is passed to, and does not raise."""

import numpy as np
from numba import njit


@njit
def g(x):
    n = x.shape[0]
    t = np.empty(n)
    for i in range(n):
        t[i] = 1.0 / (i - 2.0)
    return t


@njit(error_model="numpy")
def apply(fn, x):
    return fn(x)


def f(x):
    return apply(g, x)


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 5),)
    return [f(*arguments), arguments]
