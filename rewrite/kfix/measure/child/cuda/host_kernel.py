"""Runs a CUDA launch on the CPU, one thread at a time in a fixed order, so results repeat."""

import ctypes
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba.cuda import types

from ...errors import summary
from ..saved.program import CannotReplay
from . import internals
from .fibers import MOST_THREADS, Fibers
from .host_intrinsics import REGISTERS, Unsupported
from .host_ir import SHARED_BYTES, host_module, optimise
from .internals import Dimensions, Lowered

BATCH_SECONDS = 0.05


@dataclass(frozen=True)
class HostRun:
    threads_run: int  # from the start of the grid
    threads: int
    prints: int
    last_threads: int = 0  # of a grid that was cut short, those run at its far end as well

    @property
    def part(self) -> str | None:
        """The threads that ran, unless all did."""
        if self.threads_run + self.last_threads == self.threads:
            return None
        last = f" and the last {self.last_threads:,}" if self.last_threads else ""
        return f"the first {self.threads_run:,}{last} of {self.threads:,} threads"


class HostKernel:
    def __init__(
        self, kernel: Any, argtypes: tuple[Any, ...], arch: int, lowered: Lowered | None = None
    ) -> None:
        self._argtypes = argtypes
        lowered = lowered or internals.lower(kernel, argtypes, arch)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(opt=1, jit=True)
        try:
            module, self._waits = self._module(lowered, machine)
        except RuntimeError as error:
            raise CannotReplay(f"its IR does not build for a CPU ({summary(error)})") from error
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._address_of: Callable[[str], int] = self._engine.get_global_value_address
        registers = ctypes.c_int32 * len(REGISTERS)
        self._registers = registers.from_address(self._address_of("host_registers"))
        self._prints = ctypes.c_int64.from_address(self._address_of("host_prints"))
        self._fibers: Fibers | None = None
        self._lock = threading.Lock()  # the registers are global

    def _module(self, lowered: Lowered, machine: Any) -> tuple[Any, bool]:
        module, waits = host_module(lowered)
        module.data_layout = str(machine.target_data)
        optimise(module, machine)
        return module, waits

    def launch(
        self,
        shape: tuple[Dimensions, Dimensions],
        args: Sequence[Any],
        *,
        seconds: float = math.inf,
        threads: int | None = None,
        shared_bytes: int = 0,
    ) -> HostRun:
        """Run the grid in place, stopping after about `seconds` or after exactly `threads`."""
        total, per_block = math.prod(shape[0] + shape[1]), math.prod(shape[1])
        with self._bound(shape, args, shared_bytes) as run:
            unit = per_block if self._waits else 1
            done = _run_for(seconds, run, unit, total if threads is None else threads)
            # The far edge is where bounds go wrong, so it gets up to a quarter as much time.
            last = min(per_block, total - done, done // 4 // unit * unit)
            if last:
                run(total - last, total)
            return HostRun(done, total, self._prints.value, last)

    @contextmanager
    def _bound(
        self, shape: tuple[Dimensions, Dimensions], args: Sequence[Any], shared_bytes: int
    ) -> Iterator[Callable[[int, int], None]]:
        """A way to run a range of the launch's threads."""
        grid, block = shape
        per_block = math.prod(block)
        if min(grid + block) < 1 or per_block > MOST_THREADS or shared_bytes > SHARED_BYTES:
            raise CannotReplay(f"no GPU takes the launch [{grid}, {block}, 0, {shared_bytes}]")
        unused_result = ctypes.c_void_p()
        values: list[Any] = [ctypes.c_void_p(ctypes.addressof(unused_result))]
        for kind, arg in zip(self._argtypes, args, strict=True):
            values += _native(kind, arg)
        with self._lock:
            ctypes.CFUNCTYPE(None, *map(type, values))(self._address_of("host_bind"))(*values)
            self._registers[6:] = [*block, *grid, 0, shared_bytes]
            self._prints.value = 0
            try:
                yield self._runner(per_block)
            except BaseException:
                self._fibers = None  # they are stuck halfway through the kernel
                raise

    def _runner(self, per_block: int) -> Callable[[int, int], None]:
        if not self._waits:
            prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
            return prototype(self._address_of("host_run"))
        if self._fibers is None or self._fibers.count != per_block:
            self._fibers = Fibers(self._address_of, per_block)
        return self._fibers.run


def _run_for(seconds: float, run: Callable[[int, int], None], unit: int, end: int) -> int:
    """How many threads were run: a multiple of `unit`, and never none."""
    deadline, done, batch = time.monotonic() + seconds, 0, unit
    while done < end and (not done or time.monotonic() < deadline):
        began, stop = time.monotonic(), min(done + batch, end)
        run(done, stop)
        if time.monotonic() - began < BATCH_SECONDS:
            batch *= 2
        done = stop
    return done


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
    elif isinstance(kind, types.EnumMember):
        yield from _native(kind.dtype, value.value)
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
