"""Where a CPU kernel spends its time, from a build that stores the line that it is on."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import ir as numba_ir
from numba.core.lowering import Lower

from ...journal import Journal
from ...recordings import RecordedCall
from ..project import Project
from ..saved.arguments import SavedCall
from . import line_sampler
from .cpu_runner import CpuRunner
from .line_sampler import CURRENT, FIRST_SITE, RUNNING, STATE, STOPPING

SECONDS = 0.4  # in the kernel, for each call
PATIENCE = 2.0  # with the restoring of its arguments
_CELLS = 2**16
_STORES = (numba_ir.SetItem, numba_ir.StaticSetItem)
_FUSED_EXPRESSION = "__numba_array_expr"  # it claims the user's file, and its first line
_WORD = ir.IntType(64)
_mapped: list[object] = []  # for as long as code that stores into them is loaded


class _Sites:
    """The lines of the files under test, numbered as the compiler comes to them."""

    def __init__(self, project: Project, path: Path) -> None:
        self.path = path
        self._files = {file.original: number for number, file in enumerate(project.files)}
        self.cells = np.memmap(path, np.int64, "w+", shape=_CELLS)
        _mapped.append(self.cells)
        self.numbers: dict[tuple[int, int], int] = {}

    @contextmanager
    def marked_in_compiled_code(self) -> Iterator[None]:
        """Library code stores nothing, so its time goes to the line that called it."""
        lower, cell = Lower.lower_inst, _WORD(self.cells.ctypes.data + 8 * CURRENT)

        def marking(lowerer: Any, instruction: Any) -> None:
            place, value = instruction.loc, getattr(instruction, "value", None)
            file = self._files.get(place.filename)
            is_work = isinstance(instruction, _STORES) or isinstance(value, numba_ir.Expr)
            is_work &= not lowerer.fndesc.qualname.startswith(_FUSED_EXPRESSION)
            if file is not None and is_work and len(self.numbers) < _CELLS - FIRST_SITE:
                site = self.numbers.setdefault((file, place.line), FIRST_SITE + len(self.numbers))
                pointer = lowerer.builder.inttoptr(cell, _WORD.as_pointer())
                lowerer.builder.store_atomic(_WORD(site), pointer, "monotonic", 8)
            lower(lowerer, instruction)

        Lower.lower_inst = marking
        try:
            yield
        finally:
            Lower.lower_inst = lower

    @contextmanager
    def sampled(self) -> Iterator[None]:
        self.cells[:] = 0
        command = [sys.executable, "-I", "-S", line_sampler.__file__, str(self.path)]
        with subprocess.Popen(command) as sampler:
            while self.cells[STATE] != RUNNING and sampler.poll() is None:
                time.sleep(0.005)
            try:
                yield
            finally:
                self.cells[STATE] = STOPPING


def profile_lines(
    original: CpuRunner, journal: Journal, calls: Sequence[RecordedCall], folder: Path
) -> None:
    """`original` has run the calls, so no code that timed builds share is compiled with marks."""
    sites = _Sites(original.project, folder / "samples")
    runner = CpuRunner("original", original.project, original.stages)
    largest = {(call.variant, call.signature): call for call in calls if call.raised is None}
    for call in largest.values():
        saved = SavedCall(Path(call.arguments_file))
        try:
            with sites.marked_in_compiled_code():
                runner.compile(call, saved)
        except Exception:  # a trial will say why
            journal.write("lines", seconds=0, samples=[])
            return
        rebuild, buffers = runner.rebuild(call), saved.allocate()
        kernel, spent, runs = rebuild.kernel(), 0.0, 0
        with sites.sampled():
            deadline = time.monotonic() + PATIENCE
            while not runs or (spent < SECONDS and time.monotonic() < deadline):
                arguments, start = saved.restore(rebuild, buffers), time.perf_counter()
                kernel(*arguments.args, **arguments.kwargs)
                sites.cells[CURRENT] = 0
                spent, runs = spent + time.perf_counter() - start, runs + 1
        samples = [[*place, int(sites.cells[site])] for place, site in sites.numbers.items()]
        journal.write("lines", seconds=spent / runs, samples=samples)
