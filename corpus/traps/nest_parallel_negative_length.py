"""Under `parallel=True`, Numba drops an allocation of which only the length is used."""

import numpy as np
from numba import njit


@njit("(f8[:],)")
def f(x):
    w = np.empty(len(x) - 1)
    out = np.zeros(len(x))
    for i in range(len(w)):
        out[i] = np.sin(x[i + 1] - x[i])
    return out, len(w)


def run():
    try:
        return f(np.zeros(0))[1]
    except ValueError:
        return "ValueError"
