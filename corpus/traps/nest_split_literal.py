"""Only a literal can index a tuple of mixed types."""

import numpy as np
from numba import njit

ENTRY = "f"


@njit
def model(grid, gain):
    wave = np.cumsum(grid)
    for k in range(1, len(wave)):
        wave[k] *= 0.5
    k = 1
    options = (gain, 2)
    return wave[1] * gain + options[k]


@njit("f8(f8[::1])")
def f(grid):
    total = 0.0
    for step in range(20):
        total += model(grid, 0.5 * step)
    return total


def make_args():
    return (np.arange(6.0),)


def run():
    return f(*make_args())
