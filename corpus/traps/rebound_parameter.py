"""A parameter that is rebound to a temporary is still read as an array."""

import math

import numpy as np
from numba import njit


@njit("float64(float64[::1])")
def g(v):
    assert v.shape[0] == 2
    v = v / math.hypot(v[0], v[1])
    return v[0] - v[1]


@njit
def f(n):
    x = np.ones((n, 2))
    s = 0.0
    for i in range(n):
        x[i, 0] = i
        s += g(x[i])
    return s


def run():
    return [f(3)]
