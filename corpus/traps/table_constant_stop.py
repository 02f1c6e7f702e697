"""The series leaves by `break`; a table of all its terms would take terabytes."""

import math

import numpy as np
from numba import njit

MAXITER = 10**12


@njit("f8[::1](f8[::1])")
def f(x):
    out = np.zeros(x.shape[0])
    for i in range(x.shape[0]):
        for k in range(1, MAXITER):
            term = x[i] / math.gamma(k + 1.0)
            out[i] += term
            if abs(term) < 1e-12:
                break
    return out


def run():
    arguments = (np.random.default_rng(0).normal(0, 100, 3),)
    return [f(*arguments), arguments]
