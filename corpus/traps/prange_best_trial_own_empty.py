"""Only the call of `np.round` keeps Numba from allocating `trial` once for all iterations."""

import numpy as np
from numba import njit, prange


@njit("(f8[:,::1],)", parallel=True)
def f(x):
    n, m = x.shape
    o = np.zeros((n, m))
    for i in prange(n):
        best = np.zeros(m)
        for t in range(n):
            trial = np.empty(m)
            for j in range(m):
                trial[j] = x[t, j] - x[i, j]
            if np.sum(np.round(trial)) > 0:
                best = trial
        o[i] = best
    return o


def run():
    return f(np.sin(np.arange(25.0)).reshape(5, 5) * 2)
