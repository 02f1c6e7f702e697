"""`work` is the caller's unless a branch makes it anew."""

import numpy as np
from numba import njit


@njit("(f8[:], f8[:], b1)")
def f(x, work, fresh):
    if fresh:
        work = np.empty(len(x))
    for i in range(len(x)):
        work[i] = x[i] * 2.0
    s = 0.0
    for j in range(len(x)):
        s += work[j]
    return s


def run():
    work = np.zeros(3)
    return f(np.arange(3.0), work, False), work.tolist()
