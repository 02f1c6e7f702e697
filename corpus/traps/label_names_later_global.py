"""The length is a variable `n` of the callee; the global `n` does not exist yet."""

import numpy as np
from numba import njit


@njit
def weights():
    n = 12
    w = np.ones(n)
    w[0] = 0.5
    return w


@njit("f8(f8)")
def f(s):
    w = weights()
    return np.sum(w * s)


n = 12


def run():
    arguments = (2.0,)
    return f(*arguments), arguments
