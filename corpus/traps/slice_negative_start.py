"""A window whose start is negative counts from the end and is empty."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[::1])")
def trailing(x):
    out = np.empty(x.shape[0])
    for i in range(x.shape[0]):
        out[i] = np.sum(x[i - 2 : i + 1])
    return out


def run():
    return [trailing(np.arange(1.0, 7.0))]
