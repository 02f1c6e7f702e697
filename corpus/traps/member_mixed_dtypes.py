"""`key in array` compares an int64 key with float32 elements as float32."""

import numpy as np
from numba import njit


@njit("(float32[::1], int64)")
def f(marks, start):
    hits = 0
    for t in range(start, start + 2):
        if t in marks:
            hits += 1
    return hits


def run():
    return f(np.array([2**24], np.float32), 2**24)
