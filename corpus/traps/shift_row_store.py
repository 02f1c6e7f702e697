"""Numba fuses a shift with the product around it, and does not wrap it to int32."""

import numpy as np
from numba import njit


@njit("float64[:, ::1](int32[:, ::1], int32)")
def kernel(a, bits):
    out = np.zeros(a.shape)
    for i in range(len(a)):
        out[i] = (a[i] << bits) * 0.5
    return out


def run():
    return kernel(np.array([[2**30 - 1]], np.int32), np.int32(3)).tolist()
