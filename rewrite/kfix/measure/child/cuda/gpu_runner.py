"""Runs and times one side of a CUDA kernel on a real GPU."""

import ctypes
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable

from ...recordings import RecordedCall
from ..arguments import SavedCall
from ..compare import Outcome
from ..project import Project
from ..runner import Runner, labelled_arguments
from ..sources import Side
from ..stages import Stages
from ..timing import Run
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

    def counterpart(self, project: Project) -> "GpuRunner":
        return GpuRunner("rewrite", project, self.stages, self._gpu)

    @property
    def device(self) -> str:
        return self._gpu.name

    def sums_in_any_order(self, call: RecordedCall) -> bool:
        return bool(FLOAT_ATOMIC.search(self._compiled[call.program_file].ptx))

    def run(self, call: RecordedCall, saved: SavedCall, filler: int) -> Outcome:
        self.compile(call, saved)
        buffers = saved.allocate()
        restored = saved.restore(self.rebuild(call), buffers)
        outcome = Outcome(labelled_arguments(self._compiled[call.program_file].kernel, restored))
        resident = ResidentArguments(self._gpu, restored.args, buffers)
        resident.upload()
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

        outcome.prints = int(_prints(run_to_the_end))
        resident.download()
        return outcome

    def timers(self, rewrite: Runner, call: RecordedCall, saved: SavedCall) -> tuple[Run, Run]:
        assert isinstance(rewrite, GpuRunner)
        old, new = (runner._launcher(call, saved) for runner in (self, rewrite))
        buffers = saved.allocate()
        args = saved.restore(self.rebuild(call), buffers).args
        stopwatch = Stopwatch(self._gpu, args, buffers, [old, new])
        return lambda: stopwatch.seconds(old), lambda: stopwatch.seconds(new)

    def _launcher(self, call: RecordedCall, saved: SavedCall) -> Launch:
        kernel = self._compiled[call.program_file].kernel
        shape, shared_bytes = saved.configuration
        assert shape is not None
        return lambda args: self._gpu.launch(kernel, shape, shared_bytes, args)


def _prints(action: Callable[[], None]) -> bool:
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
