"""A subscript runs a method, which writes to what a temporary is computed from."""

import numpy as np
from numba import float64, njit
from numba.experimental import jitclass


@jitclass([("buf", float64[::1])])
class Pager:
    def __init__(self, buf):
        self.buf = buf

    def __getitem__(self, i):
        self.buf[:] = i
        return 1.0


@njit("float64(float64[::1])")
def kernel(x):
    o = Pager(x)
    t = x * 2.0
    q = o[3]
    return np.sum(t + 1.0) + q


def run():
    return kernel(np.ones(3))
