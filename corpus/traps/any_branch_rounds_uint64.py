"""A written-out `any` would cut a fused expression whose float64 part is computed in int64."""

import numpy as np
from numba import njit


@njit("f8[::1](u8[::1], f8[::1])")
def f(ids, v):
    if v.shape[0] != 2:
        raise ValueError("needs a pair")
    out = np.zeros(ids.shape[0])
    for t in range(2):
        out = (ids + 1) % (10 + np.any(v > t))
    return out


def run():
    return f(np.array([2**60 + 2, 2**60 + 3], np.uint64), np.ones(2))
