"""Backs the everyday parts of `numba.cuda` with host memory, for a machine with no GPU."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numba import cuda


class HostBackedArray(np.ndarray[Any, Any]):
    """A device array whose device is this machine."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """With it, a kernel that has the array as a global uses its memory, and not a copy."""
        return {**self.__array_interface__, "version": 3}

    def copy_to_host(self, ary: Any = None, stream: object = 0) -> Any:
        if ary is None:
            return np.array(self, order="K", subok=False)
        ary[...] = self
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        self[...] = ary

    def bind(self, stream: object = 0) -> "HostBackedArray":
        return self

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

    def add_callback(self, callback: Callable[[Any, int, Any], object], arg: Any = None) -> None:
        callback(self, 0, arg)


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


def _device_array_like(ary: Any, stream: object = 0, **_: Any) -> Any:
    return np.zeros_like(ary, subok=False).view(HostBackedArray)


def _host_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C") -> Any:
    return np.zeros(shape, dtype, order)


def _shared_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C", *_: Any, **__: Any
) -> Any:
    """Mapped or managed memory, which both the host and the device can use."""
    return _device_array(shape, dtype, strides, order)


def _mapped(*arrays: Any, stream: object = 0) -> AbstractContextManager[Any]:
    views = [array.view(HostBackedArray) for array in arrays]
    return nullcontext(views[0] if len(views) == 1 else views)


def _as_cuda_array(obj: Any, sync: bool = True) -> Any:
    if not isinstance(obj, HostBackedArray):
        raise TypeError("*obj* doesn't implement the cuda array interface.")
    return obj


def back_with_host_memory() -> None:
    cuda.to_device = _to_device
    cuda.device_array, cuda.pinned_array = _device_array, _host_array
    cuda.device_array_like = cuda.mapped_array_like = _device_array_like
    cuda.pinned_array_like = lambda ary: np.zeros_like(ary, subok=False)
    cuda.mapped_array = cuda.managed_array = _shared_array
    cuda.mapped, cuda.as_cuda_array = _mapped, _as_cuda_array
    cuda.is_cuda_array = lambda obj: isinstance(obj, HostBackedArray)
    cuda.pinned = cuda.defer_cleanup = cuda.profiling = lambda *_: nullcontext()
    cuda.synchronize = cuda.close = cuda.profile_start = cuda.profile_stop = lambda: None
    cuda.stream = cuda.default_stream = _Stream
    cuda.legacy_default_stream = cuda.per_thread_default_stream = _Stream
    cuda.event = _Event
    cuda.event_elapsed_time = _Event.elapsed_time
