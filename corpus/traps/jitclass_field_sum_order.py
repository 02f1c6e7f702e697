"""A sum in a field fixes the order of two loops, and a method reads it."""

import numpy as np
from numba import float64
from numba.experimental import jitclass


@jitclass([("grid", float64[:, ::1]), ("total", float64)])
class Tally:
    def __init__(self, grid):
        self.grid = grid
        self.total = 0.0

    def level(self):
        return np.sin(self.total)

    def add(self):
        for j in range(self.grid.shape[1]):
            for i in range(self.grid.shape[0]):
                self.total += self.grid[i, j]
        out = np.zeros(4)
        for k in range(4):
            out[k] = np.exp(self.level())
            self.total += 1.0
        return out


def run():
    tally = Tally(np.random.default_rng(0).normal(size=(20, 20)))
    return tally.add(), tally.total
