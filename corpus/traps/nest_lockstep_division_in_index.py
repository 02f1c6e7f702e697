"""A division in a subscript raises after earlier rows have been stored."""

import numpy as np
from numba import njit


@njit("(f8[:, :], f8[:])")
def f(x, out):
    x = x.copy()
    n, m = x.shape
    if len(out) < n:
        return
    w = np.empty(4)
    for i in range(n):
        for k in range(4):
            w[k] = 0.0
        for k in range(m):
            w[min(max(int(1.0 / x[i, k]), 0), 3)] += 1.0
        out[i] = w[0] + w[3]


def run():
    out = np.zeros(3)
    try:
        f(np.array([[1.0, 2.0], [3.0, 4.0], [0.0, 1.0]]), out)
    except ZeroDivisionError:
        return "ZeroDivisionError", out.tolist()
