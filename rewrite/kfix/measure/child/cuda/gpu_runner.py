"""Runs and times one side of a CUDA kernel on a real GPU."""

import ctypes
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable

from ...recordings import RecordedCall
from ..project import Project
from ..replay.compare import Outcome, unsteady_outputs
from ..replay.runner import Runner, labelled_arguments
from ..replay.timing import Run
from ..saved.arguments import SavedCall
from ..saved.program import CannotReplay, Program
from ..sources import Side
from ..stages import Stages
from . import internals
from .device_globals import DeviceGlobals
from .gpu import Gpu
from .resident import ResidentArguments
from .runner import CudaRunner
from .stopwatch import Launch, Stopwatch

# Float atomics, and the compare-and-swap from which Numba builds the others.
FLOAT_ATOMIC = re.compile(r"\b(atom|red)\.[\w.:]*(f32|f64|f16|cas)")


class GpuRunner(CudaRunner):
    shortest_call = 1e-6
    may_be_lucky = True

    def __init__(self, side: Side, project: Project, stages: Stages, gpu: Gpu) -> None:
        super().__init__(side, project, stages, {})
        self._gpu = gpu
        self._vetted: set[str] = set()  # programs whose device arrays are all recorded ones
        self._written: dict[str, set[str]] = {}  # by call: the global arrays that it changes

    def _allocate_globals(self, program: Program) -> DeviceGlobals:
        return DeviceGlobals(program.device_arrays, self._gpu)

    def counterpart(self, project: Project) -> "GpuRunner":
        return GpuRunner("rewrite", project, self.stages, self._gpu)

    @property
    def device(self) -> str:
        return self._gpu.name

    def traffic(self, call: RecordedCall, saved: SavedCall) -> None:
        """The launch is timed, so no count need stand in for that."""

    def sums_in_any_order(self, call: RecordedCall) -> bool:
        return bool(FLOAT_ATOMIC.search(self._compiled[call.program_file].ptx))

    def run(self, call: RecordedCall, saved: SavedCall, filler: int) -> Outcome:
        self.compile(call, saved)
        buffers = saved.allocate()
        restored = saved.restore(self.rebuild(call), buffers)
        outcome = Outcome(labelled_arguments(self._compiled[call.program_file].kernel, restored))
        resident = ResidentArguments(self._gpu, restored.args, buffers)
        resident.upload()
        device_globals = self._recorded_globals(call)
        device_globals.fill(restored.device_arrays)
        launch = self._launcher(call, saved)

        def run_to_the_end() -> None:
            try:
                with self.stages.compiling(counted=False):  # the first launch compiles
                    launch(resident.args)
            except Exception as error:
                outcome.raised = error
            try:
                self._gpu.synchronize()
            except Exception:
                # A fault spoils the context for good, so let it count as this side's crash.
                traceback.print_exc()
                os.abort()

        outcome.prints = int(is_printing(run_to_the_end))
        resident.download()
        outcome.outputs |= device_globals.outputs()
        before = Outcome(device_globals.labelled(restored.device_arrays), outcome.raised)
        self._written[call.arguments_file] = unsteady_outputs(before, outcome, None)
        return outcome

    def _recorded_globals(self, call: RecordedCall) -> DeviceGlobals:
        """An installed library is imported anew, so its device arrays are not the workload's."""
        compiled, known = self._compiled[call.program_file], self._globals[self.rebuild(call)]
        if call.program_file not in self._vetted:
            with self.stages.compiling(counted=False):
                used = internals.lower(compiled.kernel, compiled.argtypes, self._arch).device_arrays
            if set(map(id, used)) - set(map(id, known.arrays)):
                raise CannotReplay("it uses a device array that belongs to an installed library")
            self._vetted.add(call.program_file)
        return known

    def timers(self, rewrite: Runner, call: RecordedCall, saved: SavedCall) -> tuple[Run, Run]:
        assert isinstance(rewrite, GpuRunner)
        if written := self._written.get(call.arguments_file):
            raise CannotReplay(f"launches in a batch would share {min(written)}, which they write")
        old, new = (runner._launcher(call, saved) for runner in (self, rewrite))
        buffers = saved.allocate()
        restored = saved.restore(self.rebuild(call), buffers)
        for runner in (self, rewrite):
            runner._recorded_globals(call).fill(restored.device_arrays)
        stopwatch = Stopwatch(self._gpu, restored.args, buffers, [old, new])
        return lambda: stopwatch.seconds(old), lambda: stopwatch.seconds(new)

    def _launcher(self, call: RecordedCall, saved: SavedCall) -> Launch:
        kernel = self._compiled[call.program_file].kernel
        shape, shared_bytes = saved.configuration
        assert shape is not None
        return lambda args: self._gpu.launch(kernel, shape, shared_bytes, args)


def is_printing(action: Callable[[], None]) -> bool:
    """Whether this writes to C's standard output, where the driver puts what a kernel prints."""
    flush = ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush
    sys.stdout.flush()
    flush(None)
    usual = os.dup(1)
    with tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 1)
        try:
            action()
        finally:
            flush(None)
            os.dup2(usual, 1)
            os.close(usual)
        return os.fstat(printed.fileno()).st_size > 0
