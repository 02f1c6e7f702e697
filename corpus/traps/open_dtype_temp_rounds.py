"""Stored, float32 times an integer is rounded. Within a larger expression it is not."""

import numpy as np
from numba import njit


@njit
def f(x, s):
    assert x.ndim == 1 and x.dtype.type is np.float32 and np.isscalar(s) and np.isrealobj(s)
    scaled = x * s
    return scaled - x


def run():
    x = np.linspace(0.1, 0.9, 50).astype(np.float32)
    return [f(x, 7), f(x, 0.3)]
