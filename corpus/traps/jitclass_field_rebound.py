"""A callee gives a field another array, between a temporary and its use."""

import numpy as np
from numba import float64
from numba.experimental import jitclass


@jitclass([("buf", float64[::1]), ("gain", float64)])
class Ring:
    def __init__(self):
        self.buf = np.ones(3)
        self.gain = 2.0

    def grow(self):
        self.buf = np.arange(self.buf.shape[0] + 1.0)

    def boost(self):
        self.gain += 1.0

    def grown(self):
        total = 0.0
        for _ in range(3):
            t = self.buf * 2.0
            self.grow()
            total += np.sum(t + 1.0)
        return total

    def boosted(self):
        total = 0.0
        for _ in range(3):
            t = self.buf * self.gain
            self.boost()
            total += np.sum(t + 1.0) + np.exp(self.gain)
        return total


def run():
    return Ring().grown(), Ring().boosted()
