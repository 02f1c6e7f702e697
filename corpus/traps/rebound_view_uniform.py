"""A new array bound to an old name reads the elements of the old array."""

import numpy as np
from numba import njit


@njit("(float64[:, :],)")
def f(x):
    out = []
    for i in range(x.shape[0]):
        v = x[i]
        v = np.full(3, v[1])
        out.append(v[0] + v[2])
    return out


def run():
    return [f(np.arange(6.0).reshape(2, 3))]
