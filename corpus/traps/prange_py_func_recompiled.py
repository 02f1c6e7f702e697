"""The source is compiled a second time with `parallel=True`, so the scratch array is private."""

import numpy as np
from numba import njit, prange


@njit
def fullest(x, out):
    for i in prange(x.shape[0]):
        bins = np.zeros(8)
        for j in range(x.shape[1]):
            bins[j % 8] += x[i, j]
        out[i] = bins.max()


fullest_parallel = njit(parallel=True)(fullest.py_func)


def run():
    x = np.broadcast_to(np.arange(4000.0), (40000, 4000))
    out = np.zeros(len(x))
    fullest_parallel(x, out)
    return [out]
