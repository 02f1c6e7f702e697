"""Under `parallel=True`, Numba gives an empty slice a negative length."""

import numpy as np
from numba import njit


@njit("(f8[::1],i8,i8)", parallel=True)
def f(u, a, b):
    w = np.clip(u[a:b], 0.0, 1.0)
    return w, len(w)


def run():
    try:
        return f(np.ones(5), 3, 1)
    except Exception as error:
        return type(error).__name__
