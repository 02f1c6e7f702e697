"""The ufunc's only loop takes and gives float32, though its body computes in float64."""

import numpy as np
from numba import njit, vectorize


@vectorize(["float32(float32)"])
def third(x):
    return x / 3.0


@njit("float64[:, ::1](int16[:, ::1])")
def thirds(n):
    out = np.zeros(n.shape)
    for i in range(n.shape[0]):
        part = third(n[i])
        out[i] = part * 0.1
    return out


def run():
    return thirds(np.arange(40, dtype=np.int16).reshape(2, 20))
