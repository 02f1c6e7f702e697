"""A loop over a tuple compiles only while its arrays have one layout."""

import numpy as np
from numba import njit


@njit("void(float64[:])")
def mark(x):
    for part in (x, x[::2]):
        part[-1] += 1.0


@njit("void(float64[:])")
def double(x):
    for i in range(x.shape[0]):
        x[i] *= 2.0


def run():
    x = np.arange(8.0)
    for view in (x, x[::-3]):
        mark(view)
        double(view)
    return [x]
