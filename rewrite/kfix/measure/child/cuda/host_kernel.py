"""Runs a CUDA launch on the CPU, one thread at a time in a fixed order, so results repeat."""

import ctypes
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba.cuda import types

from ...errors import summary
from ..program import CannotReplay
from . import internals
from .host_ir import Unsupported, host_module
from .internals import Dimensions

BATCH_SECONDS = 0.05


@dataclass(frozen=True)
class HostRun:
    threads_run: int  # always the first ones of the grid
    threads: int
    prints: int


class HostKernel:
    def __init__(self, kernel: Any, argtypes: tuple[Any, ...], arch: int) -> None:
        self._argtypes = argtypes
        lowered = internals.lower(kernel, argtypes, arch)
        try:
            module, self._has_barrier = host_module(lowered)
        except RuntimeError as error:
            raise CannotReplay(f"its IR does not build for a CPU ({summary(error)})") from error
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(module.triple).create_target_machine(opt=1, jit=True)
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        address = self._engine.get_global_value_address
        self._registers = (ctypes.c_int32 * 12).from_address(address("host_registers"))
        self._prints = ctypes.c_int64.from_address(address("host_prints"))
        self._on_barrier = ctypes.c_void_p.from_address(address("host_barrier"))
        self._entry = self._engine.get_function_address("host_run")
        self._lock = threading.Lock()  # the registers are global

    def launch(
        self,
        shape: tuple[Dimensions, Dimensions],
        args: Sequence[Any],
        *,
        seconds: float = math.inf,
        threads: int | None = None,
    ) -> HostRun:
        """Run the grid in place, stopping after about `seconds` or after exactly `threads`."""
        grid, block = shape
        unused_result = ctypes.c_void_p()
        values: list[Any] = [ctypes.c_void_p(ctypes.addressof(unused_result))]
        for kind, arg in zip(self._argtypes, args, strict=True):
            values += _native(kind, arg)
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, *map(type, values))
        native = prototype(self._entry)
        total = math.prod(grid + block)
        end = total if threads is None else threads
        deadline = time.monotonic() + seconds
        done, batch = 0, math.prod(block) if self._has_barrier else 1
        with self._lock:
            self._registers[6:] = [*block, *grid]
            self._prints.value = 0
            while done < end and (not done or time.monotonic() < deadline):
                began, stop = time.monotonic(), min(done + batch, end)
                if self._has_barrier:
                    self._in_turns(range(done, stop), lambda n: native(n, n + 1, *values))
                else:
                    native(done, stop, *values)
                    if time.monotonic() - began < BATCH_SECONDS:
                        batch *= 2
                done = stop
            return HostRun(done, total, self._prints.value)

    def _in_turns(self, block: range, run: Callable[[int], None]) -> None:
        """Give each thread of a block its own stack, and pass the turn on at each barrier."""
        turns = {number: threading.Semaphore(0) for number in block}
        yielded = threading.Semaphore(0)
        current = block.start

        def barrier() -> None:
            mine, indices = turns[current], self._registers[:3]
            yielded.release()
            mine.acquire()
            self._registers[:3] = [*indices]

        def thread(number: int) -> None:
            turns[number].acquire()
            run(number)
            del turns[number]
            yielded.release()

        callback = ctypes.CFUNCTYPE(None)(barrier)
        self._on_barrier.value = ctypes.cast(callback, ctypes.c_void_p).value
        for number in block:
            threading.Thread(target=thread, args=(number,), daemon=True).start()
        while turns:
            for current in list(turns):
                turns[current].release()
                yielded.acquire()


def _native(kind: Any, value: Any) -> Iterator[Any]:
    """One argument as the kernel's machine-level parameters."""
    if isinstance(kind, types.Array) and isinstance(value, np.ndarray):
        if (str(kind.dtype), kind.ndim) != (str(value.dtype), value.ndim) and not value.dtype.names:
            raise CannotReplay(f"an array of {value.ndim}-D {value.dtype} is passed as {kind}")
        header = (0, 0, value.size, value.itemsize, value.ctypes.data)
        yield from map(ctypes.c_int64, (*header, *value.shape, *value.strides))
    elif isinstance(kind, types.BaseTuple):
        for item_kind, item in zip(kind, value, strict=True):
            yield from _native(item_kind, item)
    elif isinstance(kind, types.Boolean):
        yield ctypes.c_uint8(bool(value))
    elif isinstance(kind, types.Integer):
        yield getattr(ctypes, f"c_{kind}")(int(value))
    elif isinstance(kind, types.Complex):
        yield from _native(kind.underlying_float, value.real)
        yield from _native(kind.underlying_float, value.imag)
    elif kind in (types.float32, types.float64):
        yield ctypes.c_float(value) if kind == types.float32 else ctypes.c_double(value)
    else:
        raise Unsupported(f"an argument of type {kind}")
