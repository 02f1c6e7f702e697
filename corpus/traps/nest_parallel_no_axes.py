"""Numba passes an array with no axes into a parallel loop as a number."""

import numpy as np
from numba import njit


@njit("(f8[:],)")
def f(x):
    c = np.ones(())
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = np.sin(x[i]) + c[()]
    return out


def run():
    return f(np.arange(3.0)).tolist()
