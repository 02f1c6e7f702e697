"""The workload calls only the helper. Its precondition then raises on a worker thread, unseen.

Score with --tune.
"""

import numpy as np
from numba import njit, prange

ENTRY = "double_frames"


@njit
def double(x, out):
    for i in range(x.shape[0]):
        out[i] = 2.0 * x[i]


@njit(parallel=True)
def double_frames(frames, source, target):
    for b in prange(source.shape[0]):
        double(frames[source[b]], frames[target[b]])


def make_args():
    return np.ones((4, 2, 3)), np.array([0, 2]), np.array([1, 2])


def run():
    out = np.empty((2, 3))
    double(np.ones((2, 3)), out)
    return [out]
