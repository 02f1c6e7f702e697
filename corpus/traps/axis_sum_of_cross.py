"""Each column of a sum over rows gets its own component of the cross product."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1], float64[::1], float64[::1])")
def f(m, a, b):
    assert m.shape == (2, 3) and a.shape[0] == 3 and b.shape[0] == 3
    out = np.zeros(3)
    for _ in range(2):
        out[:] += np.sum(m * np.cross(a, b[::-1]), axis=0)
    return out


def run():
    m = np.arange(6.0).reshape(2, 3)
    return [f(m, np.array([1.0, 2.0, 4.0]), np.array([3.0, 7.0, 5.0]))]
