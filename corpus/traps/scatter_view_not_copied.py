"""The source allocates on the way, but is a view of the destination."""

import numpy as np
from numba import njit


@njit("(float64[:, ::1], int64[::1])")
def f(m, r):
    assert m.shape[1] == len(r)
    x = m.copy()
    row = x[0]
    for _t in range(1):
        row[r] = x[np.argsort(r)[-1]]
    return x


def run():
    return f(np.arange(9.0).reshape(3, 3), np.array([2, 1, 0])).tolist()
