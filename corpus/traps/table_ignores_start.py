"""A table with a place for each value of `t` would take terabytes."""

import math

import numpy as np
from numba import njit

T0 = 1_700_000_000_000


@njit("f8[::1](f8[::1])")
def f(s):
    out = np.zeros(s.shape[0])
    for i in range(s.shape[0]):
        for t in range(T0, T0 + 100):
            out[i] += s[i] * math.sin(t * 0.001)
    return out


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 3),)
    return [f(*arguments), arguments]
