"""`2 ** b` is 0 for b below 0 or above 63, where a shift would go round."""

import numpy as np
from numba import njit


@njit("(int64[::1], uint8[::1])")
def f(signed, unsigned):
    out = np.zeros((signed.shape[0], 4), np.int64)
    for b in range(signed.shape[0]):
        out[b, 0] = 2**b
        out[b, 1] = 2 ** signed[b]
        out[b, 2] = 2 ** unsigned[b]
        out[b, 3] = 8 ** (b - 3)
    return out


def run():
    return f(np.arange(-10, 130), np.arange(140).astype(np.uint8))
