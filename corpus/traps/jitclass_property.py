"""A property counts its reads, and another instance is `self`."""

import numpy as np
from numba import float64
from numba.experimental import jitclass


@jitclass([("buf", float64[::1]), ("count", float64)])
class Meter:
    def __init__(self):
        self.buf = np.ones(3)
        self.count = 0.0

    @property
    def tick(self):
        self.count += 1.0
        return self.count

    def ticked(self):
        total = 0.0
        for _ in range(3):
            t = self.buf * self.count
            total += self.tick
            total += np.sum(t + 1.0)
        return total

    def against(self, other):
        total = 0.0
        for _ in range(3):
            t = self.buf * self.count
            other.count += 1.0
            total += np.sum(t + 1.0)
        return total


def run():
    meter = Meter()
    return meter.ticked(), meter.against(meter)
