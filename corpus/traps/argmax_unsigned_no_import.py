"""A position counted up to an unsigned length must stay an integer, or it cannot index."""

import numpy as np
from numba import njit


@njit("f8(f8[::1], u4)")
def f(x, n):
    assert len(x) == n
    return x[np.argmax(x * x)]


def run():
    arguments = (np.arange(7.0), 7)
    return f(*arguments), arguments
