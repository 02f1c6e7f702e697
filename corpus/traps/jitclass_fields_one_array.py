"""Two fields are one array, and a local array becomes a field."""

import numpy as np
from numba import float64
from numba.experimental import jitclass


@jitclass([("old", float64[::1]), ("new", float64[::1])])
class Pair:
    def __init__(self, x):
        self.old = x
        self.new = x

    def shift(self):
        assert self.old.shape[0] == self.new.shape[0]
        for _ in range(2):
            self.new[1:] = self.old[:-1] * 2.0

    def clear(self):
        self.old[:] = 0.0

    def adopt(self):
        total = 0.0
        for i in range(2):
            mine = np.full(3, i + 1.0)
            self.old = mine
            t = mine * 2.0
            self.clear()
            total += np.sum(t + 1.0) + mine[0]
        return total


def run():
    pair = Pair(np.arange(1.0, 6.0))
    pair.shift()
    return pair.new, pair.adopt()
