"""The rows are gathered from a block, whose columns count from its own start."""

import numpy as np
from numba import njit


@njit("f8[:,::1](f8[:,::1], i8[::1])")
def f(table, idx):
    feats = table[:, 1:]
    out = np.zeros((len(idx), feats.shape[1]))
    out[:, :] = feats[idx] * 2.0
    return out


def run():
    arguments = (np.arange(12.0).reshape(3, 4), np.array([0, 1]))
    return f(*arguments), arguments
