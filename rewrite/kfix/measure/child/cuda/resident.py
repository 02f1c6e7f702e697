"""A launch's arguments in device memory, with the strides and overlap they have on the host."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..saved.arguments import ALIGNMENT, Bytes, view_of
from .gpu import Gpu


class ResidentArguments:
    def __init__(self, gpu: Gpu, args: tuple[Any, ...], buffers: Sequence[Bytes]) -> None:
        """The arrays among `args` are views of `buffers`. Nothing is copied yet."""
        self._gpu, self._buffers = gpu, buffers
        self._memory = [gpu.allocate(len(buffer) + ALIGNMENT) for buffer in buffers]
        # The part of each allocation that mirrors a buffer, at the same alignment.
        self._mirrors = [self._place(buffer) for buffer in buffers if len(buffer)]
        self.args: tuple[Any, ...] = self._place(args)

    def upload(self) -> None:
        for mirror, buffer in zip(self._mirrors, filter(len, self._buffers), strict=True):
            self._gpu.copy(mirror, buffer)

    def download(self) -> None:
        for mirror, buffer in zip(self._mirrors, filter(len, self._buffers), strict=True):
            self._gpu.download(buffer, mirror)

    def restore_from(self, pristine: "ResidentArguments") -> None:
        for mirror, source in zip(self._mirrors, pristine._mirrors, strict=True):
            self._gpu.copy(mirror, source)

    def _place(self, value: Any) -> Any:
        if isinstance(value, tuple):
            items = list(map(self._place, value))
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        view = view_of(value) if isinstance(value, np.ndarray) else None
        if view is None:
            return value
        if 0 in view.shape:  # it points nowhere in particular
            return self._gpu.array(self._memory[0], replace(view, address=0))
        for buffer, memory in zip(self._buffers, self._memory, strict=True):
            start = buffer.ctypes.data
            if start <= view.address < start + len(buffer):
                offset = view.address - start + start % ALIGNMENT
                return self._gpu.array(memory, replace(view, address=offset))
        raise ValueError("an array lies outside the recorded memory")
