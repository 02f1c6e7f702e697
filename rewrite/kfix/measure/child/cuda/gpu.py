"""Everything that a replay asks of a real GPU.

All work goes to the default stream, so each step waits for the one before.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numba import cuda

from ..saved.arguments import Bytes, Dimensions, View

NAP_NANOSECONDS = 50_000


def _nap(naps: int) -> None:
    for _ in range(naps):
        cuda.nanosleep(NAP_NANOSECONDS)


class Gpu:
    @property
    def name(self) -> str:
        return str(cuda.get_current_device().name)

    @property
    def arch(self) -> int:
        major, minor = cuda.get_current_device().compute_capability
        return int(10 * major + minor)

    def allocate(self, length: int) -> Any:
        return cuda.device_array(length, np.uint8)

    def copy(self, target: Any, source: Any) -> None:
        """To device memory, from host or device memory of the same length."""
        target.copy_to_device(source)

    def download(self, target: Bytes, source: Any) -> None:
        source.copy_to_host(target)

    def array(self, memory: Any, view: View) -> Any:
        """A device array within `memory`, from whose start `view.address` counts."""
        start = memory.__cuda_array_interface__["data"][0]
        interface = {
            "data": (start + view.address, False),
            "shape": view.shape,
            "strides": view.strides,
            "typestr": view.dtype,  # Numba passes it to `np.dtype`; a string would lose fields
            "version": 3,
        }
        return cuda.from_cuda_array_interface(interface, owner=memory)

    def launch(
        self,
        kernel: Any,
        shape: tuple[Dimensions, Dimensions],
        shared_bytes: int,
        args: Sequence[Any],
    ) -> None:
        kernel[shape[0], shape[1], 0, shared_bytes](*args)

    def synchronize(self) -> None:
        cuda.synchronize()

    def keep_busy(self, seconds: float) -> None:
        """Occupy the stream for roughly this long."""
        self._napper[1, 1](int(seconds * 1e9 / NAP_NANOSECONDS) + 1)

    @cached_property
    def _napper(self) -> Any:
        return cuda.jit(_nap)

    def mark(self) -> Any:
        """An event that the GPU will reach after all the work queued so far."""
        event = cuda.event(timing=True)
        event.record()
        return event

    def has_reached(self, event: Any) -> bool:
        return bool(event.query())

    def seconds_between(self, start: Any, end: Any) -> float:
        end.synchronize()
        return float(cuda.event_elapsed_time(start, end)) / 1000
