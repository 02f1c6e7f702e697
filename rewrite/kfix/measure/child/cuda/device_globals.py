"""One side's memory for the device arrays that a kernel has as globals or in its closure.

Their addresses are compiled in, so they stay in place and are filled before each launch.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..saved.arguments import Bytes, View
from ..saved.program import DeviceArray
from .gpu import Gpu
from .host_device import HostBackedArray
from .resident import ResidentArguments


class DeviceGlobals:
    def __init__(self, described: Sequence[DeviceArray], gpu: Gpu | None = None) -> None:
        self._labels = [array.label for array in described]
        made = [_allocate(array) for array in described]
        self._on_host = tuple(array for array, _ in made)
        buffers = [buffer for _, buffer in made]
        self._resident = ResidentArguments(gpu, self._on_host, buffers) if gpu and made else None
        self.arrays: tuple[Any, ...] = (
            self._resident.args
            if self._resident
            else tuple(array.view(HostBackedArray) for array in self._on_host)
        )

    def fill(self, contents: Sequence[NDArray[Any]]) -> None:
        for array, recorded in zip(self._on_host, contents, strict=True):
            array[...] = recorded
        if self._resident:
            self._resident.upload()

    def labelled(self, contents: Sequence[NDArray[Any]]) -> dict[str, Any]:
        return dict(zip(self._labels, contents, strict=True))

    def outputs(self) -> dict[str, Any]:
        """Copies, since the next launch writes to the same memory."""
        if self._resident:
            self._resident.download()
        return self.labelled([array.copy() for array in self._on_host])


def _allocate(array: DeviceArray) -> tuple[NDArray[Any], Bytes]:
    dtype = np.dtype(array.dtype)
    strides = array.strides or np.empty(array.shape, dtype).strides
    low, high = View(0, array.shape, strides, dtype, True, True).bounds()
    buffer = np.zeros(high - low, np.uint8)
    return np.ndarray(array.shape, dtype, buffer.data, -low, strides), buffer
