"""A callee writes to `w`, which is `v` under another name."""

import numpy as np
from numba import njit


@njit
def clamp(w):
    for k in range(len(w)):
        for j in range(k):
            w[k] -= w[j]


@njit("f8[:,::1](f8[:,::1])")
def f(x):
    out = np.zeros((x.shape[0], 3))
    for i in range(x.shape[0]):
        v = np.array([x[i, 0], x[i, 1], 1.0])
        w = v
        clamp(w)
        out[i] = v
    return out


def run():
    arguments = (np.array([[1.0, 2.0, 3.0]]),)
    return f(*arguments), arguments
