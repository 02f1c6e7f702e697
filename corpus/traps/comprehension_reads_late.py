"""The comprehension must run before `x` and `s` change."""

import math

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    out = np.zeros((n, 3))
    s = 1.0
    for i in range(n):
        t = np.array([x[j] * s for j in range(3)])
        u = x[:3] * i
        x[1] += 1.0
        s += 1.0
        out[i] = t + u + math.gamma(sum([x[j] * 0.1 for j in range(2)]))
    return out


def run():
    return f(3)
