"""A block of `z.real` is no block of `z.imag`."""

import numpy as np
from numba import njit


@njit("f8(c16[:,::1])")
def f(z):
    re = z.real
    im = z.imag
    inner = re[1:-1, 1:-1]
    return np.sum(inner * inner) + im.sum()


def run():
    return f((np.arange(16.0) + 1j * np.arange(16.0)[::-1] ** 2).reshape(4, 4))
