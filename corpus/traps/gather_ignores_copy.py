"""The row is copied before the loop overwrites it, and the gather must read that copy."""

import numpy as np
from numba import njit


@njit("void(f8[:,::1], i8[::1])")
def f(x, perm):
    assert len(perm) == x.shape[1]
    first = x[0]
    x[:, :] = x - first[perm]


def run():
    arguments = (np.arange(6.0).reshape(2, 3) ** 2, np.array([2, 0, 1]))
    return f(*arguments), arguments
