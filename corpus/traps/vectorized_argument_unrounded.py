"""Numba fuses `b * b` into the call, in 64 bits. Rounded to uint8 first, it would wrap."""

import numpy as np
from numba import njit, vectorize


@vectorize
def half(x):
    return x / 2


@njit("float64[:, ::1](uint8[:, ::1])")
def halved_squares(b):
    out = np.zeros(b.shape)
    for i in range(b.shape[0]):
        out[i] = half(b[i] * b[i])
    return out


def run():
    return halved_squares(np.array([[3, 200, 255]], np.uint8))
