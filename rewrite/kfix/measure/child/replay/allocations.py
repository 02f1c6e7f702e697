"""Counts what one call of a CPU kernel allocates, with the statistics of Numba's runtime."""

import array
import enum
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .. import numba_internals
from ..saved.arguments import Call

# Unboxing gives each of these a header, which the runtime counts like a new array.
_WRAPPED = (np.ndarray, str, bytes, bytearray, memoryview, array.array, np.random.Generator)


@dataclass
class Count:
    allocations: int | None = None


@contextmanager
def _statistics(*, on: bool) -> Iterator[None]:
    """Afterwards they are as NUMBA_NRT_STATS had them."""
    were_on = numba_internals.switch_statistics(on)
    try:
        yield
    finally:
        numba_internals.switch_statistics(were_on)


@contextmanager
def uncounted() -> Iterator[Count]:
    """For a call that is timed: each count is an atomic addition, which slows allocating."""
    with _statistics(on=False):
        yield Count()


@contextmanager
def counted(kernel: Any, call: Call) -> Iterator[Count]:
    """Count the call that is made inside. The result is there on leaving, if it can be known."""
    _pause_while_compiling()
    count, seen = Count(), set[int]()
    arguments: list[tuple[int | str, Any]] = [*enumerate(call.args), *call.kwargs.items()]
    # Ahead of the call, which may change a list.
    headers = {parameter: _headers(value, seen) for parameter, value in arguments}
    with _statistics(on=True):
        start = numba_internals.allocations_so_far()
        yield count
        end = numba_internals.allocations_so_far()
    if start is None or end is None or numba_internals.runs_in_object_mode(kernel):
        return
    unboxing = sum(n for at, n in headers.items() if n and numba_internals.unboxes(kernel, at))
    if end - start >= unboxing:
        count.allocations = end - start - unboxing


def _headers(value: Any, seen: set[int]) -> int:
    """What the runtime counts for unboxing a value. Typed containers come with their own."""
    if isinstance(value, enum.Enum):
        return _headers(value.value, seen)
    if isinstance(value, tuple):
        return sum(_headers(item, seen) for item in value)
    if isinstance(value, list | set):
        if id(value) in seen:  # unlike an array, it is unboxed once however often it is passed
            return 0
        seen.add(id(value))
        if isinstance(next(iter(value), 0), int | float):  # the items are of one type
            return 1
        return 1 + sum(_headers(item, seen) for item in value)
    return int(isinstance(value, _WRAPPED))


@cache
def _pause_while_compiling() -> None:
    """A first call compiles, which is timed, and in which an `overload` may run other kernels."""
    were_on: list[bool] = []

    def resume() -> None:
        numba_internals.switch_statistics(were_on.pop())

    numba_internals.hook_compiler_lock(
        lambda: were_on.append(numba_internals.switch_statistics(False)), resume
    )
