"""Numba cannot pass a tuple of tuples into a parallel loop."""

import numpy as np
from numba import njit


@njit("(f8[:], f8)")
def f(x, a):
    box = ((a, 1.0), (2.0, 3.0))
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = np.sin(x[i]) * box[0][0] + box[1][1]
    return out


def run():
    return f(np.arange(3.0), 0.5).tolist()
