"""Numba compares the strings of a list, but not two that are passed apart."""

import numpy as np
from numba import njit


@njit
def f(x):
    n, _ = x.shape
    r = max([x[0, 0], x[0, 1]])
    for i in range(n):
        r = max([x[i, 0], x[i, 1]])
    return r


def run():
    arguments = (np.array([["a", "b"]]),)
    return f(*arguments), arguments
