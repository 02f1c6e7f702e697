"""Saves a call's arguments and brings them back, with strides, flags and overlap intact.

Pickle would make each array a separate contiguous one. Here the memory that arrays span is saved
once, and each array is a view of it.
"""

import ctypes
import gc
import math
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .capture import INTERFACE, Capture, Reference
from .program import CannotReplay
from .rebuild import Rebuild

ALIGNMENT = 64  # kept, since it decides which vector instructions run
LARGE_BYTES = 2**24
DLPACK_CUDA = (2, 13)  # kDLCUDA and kDLCUDAManaged
Bytes = NDArray[np.uint8]
Dimensions = tuple[int, int, int]


@dataclass
class Call:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    launch: tuple[Dimensions, Dimensions] | None = None  # a CUDA grid and block
    shared_bytes: int = 0  # a launch's dynamic shared memory
    device_arrays: tuple[Any, ...] = ()  # those of the Program, as the launch found them


@dataclass(frozen=True)
class View:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    writeable: bool
    on_device: bool

    def bounds(self) -> tuple[int, int]:
        if 0 in self.shape:
            return self.address, self.address
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low = self.address + sum(step for step in reach if step < 0)
        return low, self.address + sum(step for step in reach if step > 0) + self.dtype.itemsize

    def meets(self, other: "View") -> bool:
        (low, high), (other_low, other_high) = self.bounds(), other.bounds()
        return self.on_device == other.on_device and max(low, other_low) < min(high, other_high)

    @property
    def c_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, _packed(self.shape, self.dtype), strict=True)
        return 0 in self.shape or all(n == 1 or stride == packed for n, stride, packed in axes)

    @property
    def f_contiguous(self) -> bool:
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1]).c_contiguous


def _packed(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[k + 1 :]) for k in range(len(shape)))


@dataclass
class _Span:
    low: int
    high: int
    on_device: bool


def _only_dlpack_on_device(value: Any) -> bool:
    kind = type(value)
    exports = hasattr(kind, "__dlpack_device__") and not hasattr(kind, INTERFACE)
    return exports and value.__dlpack_device__()[0] in DLPACK_CUDA


def view_of(value: Any) -> View | None:
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return None
        address, writeable = value.ctypes.data, value.flags.writeable
        return View(address, value.shape, value.strides, value.dtype, writeable, False)
    if isinstance(value, type):
        return None
    if _only_dlpack_on_device(value):
        from ..cuda.internals import dlpack_layout

        address, shape, steps, dtype = dlpack_layout(value)
        strides = tuple(n * dtype.itemsize for n in steps) if steps else _packed(shape, dtype)
        return View(address, shape, strides, dtype, True, True)
    if not hasattr(type(value), INTERFACE) and INTERFACE not in getattr(value, "__dict__", ()):
        return None
    interface = value.__cuda_array_interface__
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype.kind == "V":
        dtype = value.dtype
    strides = tuple(interface.get("strides") or _packed(shape, dtype))
    return View(interface["data"][0] or 0, shape, strides, dtype, True, True)


class Snapshot:
    """A call about to be saved. Its arrays are not read until `write`."""

    def __init__(self, call: Call, capture: Capture) -> None:
        self._arrays: dict[int, tuple[int, object]] = {}
        self._views: list[View] = []
        self._pickled = capture.dump(call, "an argument", self._take_array)
        if capture.device_arrays:
            self._check_apart(capture)
            call = replace(call, device_arrays=tuple(capture.device_arrays))
            self._pickled = capture.dump(call, "a device array", self._take_array)
        self._configuration = call.launch, call.shared_bytes
        self._spans: list[_Span] = []
        self._homes = [0] * len(self._views)
        order = sorted(enumerate(self._views), key=lambda v: (v[1].on_device, v[1].bounds()))
        for number, view in order:
            low, high = view.bounds()
            last = self._spans[-1] if self._spans else None
            if last and last.on_device == view.on_device and low < last.high:
                last.high = max(last.high, high)
            else:
                self._spans.append(_Span(low, high, view.on_device))
            self._homes[number] = len(self._spans) - 1
        self.size = len(self._pickled) + sum(span.high - span.low for span in self._spans)

    def _check_apart(self, capture: Capture) -> None:
        """A replay gives each device array that is not an argument memory of its own."""
        views = list(self._views)
        for array, node in zip(capture.device_arrays, capture.program.device_arrays, strict=True):
            if view := view_of(array):
                if any(map(view.meets, views)):
                    raise CannotReplay(f"{node.label} is a device array that overlaps another")
                views.append(view)

    def _take_array(self, value: Any) -> Reference | None:
        if id(value) not in self._arrays:
            view = view_of(value)
            if view is None:
                return None
            self._arrays[id(value)] = len(self._views), value
            self._views.append(view)
        return "array", self._arrays[id(value)][0]

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump((self._pickled, self._views, self._homes, self._spans), file)
            pickle.dump(self._configuration, file)
            for span in self._spans:
                length = span.high - span.low
                if length and span.on_device:
                    from ..cuda.internals import read_device_memory

                    file.write(read_device_memory(span.low, length))
                elif length:
                    file.write((ctypes.c_char * length).from_address(span.low))


class SavedCall:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._pickled, self._views, self._homes, self._spans = pickle.load(file)
            self.configuration: tuple[tuple[Dimensions, Dimensions] | None, int] = pickle.load(file)
            self._path, self._contents_start = path, file.tell()

    def allocate(self) -> list[Bytes]:
        """Memory for one copy of the arrays."""
        if sum(span.high - span.low for span in self._spans) > LARGE_BYTES:
            gc.collect()  # earlier copies linger in cycles, and the collector ignores their size
        buffers = []
        for span in self._spans:
            length = span.high - span.low
            padded = np.zeros(length + 3 * ALIGNMENT, np.uint8)
            start = ALIGNMENT + (span.low - padded.ctypes.data) % ALIGNMENT
            buffers.append(padded[start : start + length])
        return buffers

    def restore(self, side: Rebuild, buffers: list[Bytes] | None = None) -> Call:
        """The arguments as they were before the call, in these buffers or in new ones."""
        memory = self.allocate() if buffers is None else buffers
        with self._path.open("rb") as file:  # read each time, to hold one copy less in memory
            file.seek(self._contents_start)
            for buffer in memory:
                file.readinto(buffer.data)
        arrays = []
        for view, home in zip(self._views, self._homes, strict=True):
            offset = view.address - self._spans[home].low
            array = np.ndarray(view.shape, view.dtype, memory[home].data, offset, view.strides)
            array.flags.writeable = view.writeable
            arrays.append(array)
        call: Call = side.load(self._pickled, arrays.__getitem__)
        return call
