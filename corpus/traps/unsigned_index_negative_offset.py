"""A negative offset counts from the end for the first few turns only."""

import numpy as np
from numba import njit


@njit("void(float64[::1], float64[::1], int64)")
def add_at(out, pulse, start):
    for k in range(pulse.shape[0]):
        out[start + k] += pulse[k]


def run():
    out = np.zeros(20)
    for start in (3, 0, -1, -5, -20):
        add_at(out, np.arange(1.0, 13.0), start)
    return [out]
