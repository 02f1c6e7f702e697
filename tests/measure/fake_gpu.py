"""A stand-in for `Gpu`: launches run on the CPU, and time is kept on two imagined clocks."""

import ctypes

import numpy as np

from cuda_kit import host_kernel
from kfix.measure.child.cuda.host_device import HostBackedArray


class FakeGpu:
    name = "a fake GPU"
    queueing_seconds = 50e-6  # what each launch costs the host

    def __init__(self, seconds_of=lambda kernel: 1e-5):
        self.seconds_of = seconds_of
        self.after_launch = lambda args: None
        self._host_clock = self._free_at = 0.0
        self._kernels = {}

    def _queue(self, seconds):
        self._host_clock += self.queueing_seconds
        self._free_at = max(self._free_at, self._host_clock) + seconds

    def allocate(self, length):
        return np.full(length, 0xEE, np.uint8)

    def copy(self, target, source):
        self._queue(1e-3)
        target[:] = source

    def download(self, target, source):
        self.synchronize()
        target[:] = source

    def array(self, memory, view):
        return HostBackedArray(view.shape, view.dtype, memory.data, view.address, view.strides)

    def launch(self, kernel, shape, shared_bytes, args):
        if kernel not in self._kernels:
            self._kernels[kernel] = host_kernel(kernel, args)
        if self._kernels[kernel].launch(shape, args, shared_bytes=shared_bytes).prints:
            ctypes.CDLL(None).printf(b"from the kernel")
        self._queue(self.seconds_of(kernel))
        self.after_launch(args)

    def synchronize(self):
        self._host_clock = max(self._host_clock, self._free_at)

    def keep_busy(self, seconds):
        self._queue(seconds)

    def mark(self):
        self._queue(0)
        return self._free_at

    def has_reached(self, event):
        return event <= self._host_clock

    def seconds_between(self, start, end):
        self.synchronize()
        return end - start
