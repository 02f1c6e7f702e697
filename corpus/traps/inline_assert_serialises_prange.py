"""A prange loop stays parallel: a callee's assert must not become a second exit from it."""

import warnings

import numpy as np
from numba import njit, prange


@njit
def g(t):
    assert t >= 0.0
    return np.array([t, 2.0 * t])


@njit(parallel=True)
def f(n):
    out = np.zeros((n, 2))
    for i in prange(n):
        out[i] = g(i * 0.5)
    return out


def run():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        out = f(4)
    return [out, any("not be executed in parallel" in str(w.message) for w in seen)]
