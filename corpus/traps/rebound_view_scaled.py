"""In `v = v * 2.0` the right side is the view that `v` was before."""

import numpy as np
from numba import njit


@njit("float64[:](float64[:, :])")
def f(x):
    assert x.shape[1] == 3
    out = np.zeros(x.shape[0])
    for i in range(x.shape[0]):
        v = x[i]
        v = v * 2.0
        out[i] = v[0] + v[1] * v[2]
    return out


def run():
    return [f(np.arange(6.0).reshape(2, 3))]
