"""One body is compiled with two specs, and a subclass replaces a method."""

import numpy as np
from numba import float32, float64
from numba.experimental import jitclass


class Body:
    def __init__(self, x):
        self.x = x

    def pair(self):
        return np.array([self.x, self.x * self.x])

    def total(self):
        total = 0.0
        for _ in range(3):
            p = self.pair()
            total += p[0] * p[1]
        return total


@jitclass([("x", float64)])
class Child(Body):
    def pair(self):
        return np.array([self.x, 1.0])


Wide = jitclass([("x", float64)])(Body)
Narrow = jitclass([("x", float32)])(Body)


def run():
    return Wide(0.1).total(), Narrow(0.1).total(), Child(0.1).total()
