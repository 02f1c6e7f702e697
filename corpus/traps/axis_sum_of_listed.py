"""A sum over rows of a matrix times a written-out vector causes no internal error."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def f(m):
    assert m.shape == (2, 3)
    out = np.zeros(3)
    for _ in range(2):
        out[:] += np.sum(m * np.array([1.0, 2.0, 3.0]), axis=0)
    return out


def run():
    return [f(np.arange(6.0).reshape(2, 3))]
