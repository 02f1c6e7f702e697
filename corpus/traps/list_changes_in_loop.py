"""What the loop reads from the list is not invariant."""

import math

import numpy as np
from numba import njit


@njit("(int64,)")
def f(n):
    x = np.array([0.3, 0.7, 1.1, 1.9])
    a, out = [0.5], np.zeros(n)
    for i in range(n):
        out[i] = math.gamma(a[-1]) + np.exp(np.array(a)).sum() + math.gamma(sum(a))
        a.append(x[i])
    return out


def run():
    return f(3)
