"""With a contiguous argument, the arrays in `*rows` would have two types."""

import numpy as np
from numba import njit


@njit
def pick(k, *rows):
    return rows[k][0]


@njit("f8(f8[:], f8[:, :])")
def f(a, x):
    s = 0.0
    for i in range(2):
        s += pick(i, a, x[:, 0])
    return s


def run():
    arguments = (np.ones(3), np.ones((3, 2)))
    return f(*arguments), arguments
