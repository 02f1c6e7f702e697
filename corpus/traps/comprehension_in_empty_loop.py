"""Ahead of a loop with no turn, the comprehension would raise for its negative length."""

import math

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    out = np.zeros(3)
    for i in range(n - 3):
        out[i] = math.gamma(np.exp(np.array([x[0] * j for j in range(n - 5)])).sum())
    return out


def run():
    return f(3)
