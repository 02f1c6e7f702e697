"""The draws are passed in another order than the parameters have."""

import numpy as np
from numba import njit

ENTRY = "f"


@njit
def model(grid, gain, shift):
    wave = np.sin(grid)
    return wave.sum() * gain - shift


@njit("f8(f8[::1])")
def f(grid):
    np.random.seed(1)
    total = 0.0
    for _ in range(20):
        total += model(grid, shift=np.random.rand(), gain=np.random.rand())
    return total


def make_args():
    return (np.arange(6.0),)


def run():
    return f(*make_args())
