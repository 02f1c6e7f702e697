"""Backs the everyday parts of `numba.cuda` with host memory, for a machine with no GPU."""

import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numba import cuda


class HostBackedArray(np.ndarray[Any, Any]):
    """A device array whose device is this machine."""

    def copy_to_host(self, ary: Any = None, stream: object = 0) -> Any:
        if ary is None:
            return np.array(self, order="K", subok=False)
        ary[...] = self
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        self[...] = ary

    def is_c_contiguous(self) -> bool:
        return self.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.flags.f_contiguous


class _Stream(int):
    """Zero, the default stream: all work is done by the time a launch returns."""

    def synchronize(self) -> None:
        return None

    def auto_synchronize(self) -> AbstractContextManager["_Stream"]:
        return nullcontext(self)


class _Event:
    def __init__(self, timing: bool = True) -> None:
        self._time = 0.0

    def record(self, stream: object = 0) -> None:
        self._time = time.perf_counter()

    def synchronize(self) -> None:
        return None

    def wait(self, stream: object = 0) -> None:
        return None

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: "_Event") -> float:
        return (end._time - self._time) * 1000


def _to_device(obj: Any, stream: object = 0, copy: bool = True, to: Any = None) -> Any:
    if to is None:
        return np.array(obj, order="K", subok=False).view(HostBackedArray)
    if copy:
        to.copy_to_device(obj)
    return to


def _device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C", stream: object = 0
) -> Any:
    return np.zeros(shape, dtype, order).view(HostBackedArray)


def _device_array_like(ary: Any, stream: object = 0) -> Any:
    return np.zeros_like(ary, subok=False).view(HostBackedArray)


def back_with_host_memory() -> None:
    cuda.to_device = _to_device
    cuda.device_array = cuda.pinned_array = _device_array
    cuda.device_array_like = cuda.pinned_array_like = _device_array_like
    cuda.synchronize = lambda: None
    cuda.stream = cuda.default_stream = _Stream
    cuda.event = _Event
    cuda.event_elapsed_time = _Event.elapsed_time
