"""A record field named `size` is memory, and range reads it once."""

import numpy as np
from numba import cuda

ENTRY = "kernel"
LAUNCH = (1, 4)


@cuda.jit
def kernel(queues, out):
    t = cuda.grid(1)
    queue = queues[t]
    for i in range(queue.size):
        queue.size -= 1
        out[t, i] = 1.0


def make_args():
    return np.array([(8,)] * 4, dtype=[("size", np.int64)]), np.zeros((4, 8))


def run():
    args = make_args()
    kernel[LAUNCH](*args)
    return args
