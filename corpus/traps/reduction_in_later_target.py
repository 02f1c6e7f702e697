"""A reduction in a later target sees the store to an earlier target."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def f(x):
    o = np.zeros(x.shape[1])
    i = 0
    i, o[np.argmax(x[i] * 2.0)] = 1, 5.0
    x[2, 5], o[np.argmax(x[2] * 2.0)] = 100.0, 7.0
    return o


def run():
    return [f(-np.arange(18.0).reshape(3, 6))]
