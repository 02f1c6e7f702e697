"""With no columns the inner range, which divides by their number, is never computed."""

import numpy as np
from numba import njit


@njit("float64[::1](float64[:, ::1])")
def top_sums(x):
    n, m = x.shape
    out = np.zeros(m)
    for j in range(m):
        for i in range(n // m):
            out[j] += x[i, j]
    for j in range(m):
        weight = 1
        for i in range(n):
            weight += x[i, j]
        out[j] += weight
    return out


def attempt(fn, *args):
    try:
        return fn(*args)
    except ZeroDivisionError as exc:
        return type(exc).__name__


def run():
    return [attempt(top_sums, np.arange(6.0 * m).reshape(6, m) / 7) for m in (2, 0)]
