"""Broadcast to no rows, the complex division never runs. Under a name it would, and raise."""

import numpy as np
from numba import njit


@njit("(complex128[:], float64[:, :], int64)")
def f(z, A, n):
    t = 0.0
    for i in range(n):
        M = (A + i) * np.exp(1.0 / z)
        t += M.sum().real
    return t


def run():
    return f(np.array([0j, 1j]), np.zeros((0, 2)), 2)
