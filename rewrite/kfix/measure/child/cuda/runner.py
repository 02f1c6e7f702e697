"""Runs one side of a CUDA kernel on the CPU, and counts its instructions."""

from dataclasses import dataclass
from typing import Any

from numba import cuda

from ...recordings import RecordedCall
from ...results import MachineCode
from ..arguments import SavedCall
from ..compare import Outcome
from ..project import Project
from ..runner import Runner, labelled_arguments
from ..sources import Side
from ..stages import Stages
from . import internals
from .host_kernel import HostKernel
from .sass import count_instructions

# How many threads to run, for each sort of launch.
Extents = dict[tuple[object, ...], int]


def warm_up(arch: int) -> None:
    """Pay what the first compilation in any process costs."""

    def nothing(number: int) -> None:
        return None

    internals.compile_without_driver(arch)
    internals.compile_ptx(cuda.jit(nothing), (cuda.types.int64,), arch)


def original_runner(project: Project, stages: Stages) -> "CudaRunner":
    internals.compile_without_driver(project.options.arch)
    return CudaRunner("original", project, stages, {})


def runners(project: Project, stages: Stages) -> tuple[Runner, Runner]:
    original = original_runner(project, stages)
    return original, original.counterpart(project)


@dataclass
class _Compiled:
    kernel: Any
    argtypes: tuple[Any, ...]
    ptx: str
    max_registers: int | None
    host: HostKernel | None = None
    code: MachineCode | None = None


class CudaRunner(Runner):
    def __init__(self, side: Side, project: Project, stages: Stages, extents: Extents) -> None:
        super().__init__(side, project, stages)
        self._extents = extents
        self._arch = project.options.arch
        self._compiled: dict[str, _Compiled] = {}

    def counterpart(self, project: Project) -> "CudaRunner":
        """A runner for the project's rewrite, which will run the same part of each grid."""
        return type(self)("rewrite", project, self.stages, self._extents)

    def compile(self, call: RecordedCall, saved: SavedCall) -> None:
        if call.program_file not in self._compiled:
            rebuild = self.rebuild(call)
            with self.stages.compiling(counted=True):
                kernel = rebuild.kernel()
            argtypes = internals.argument_types(kernel, saved.restore(rebuild).args)
            # With an explicit signature, building the kernel has compiled it once already.
            with self.stages.compiling(counted=not internals.declared_signatures(kernel)):
                ptx, limit = internals.compile_ptx(kernel, argtypes, self._arch)
            self._compiled[call.program_file] = _Compiled(kernel, argtypes, ptx, limit)

    def run(self, call: RecordedCall, saved: SavedCall, filler: int) -> Outcome:
        self.compile(call, saved)
        compiled = self._compiled[call.program_file]
        if compiled.host is None:
            with self.stages.compiling(counted=False):
                compiled.host = HostKernel(compiled.kernel, compiled.argtypes, self._arch)
        launch = saved.restore(self.rebuild(call))
        assert launch.launch is not None
        sort = call.program_file, launch.launch, *call.size
        if (extent := self._extents.get(sort)) is not None:
            run = compiled.host.launch(launch.launch, launch.args, threads=extent)
        else:
            seconds = self.project.options.launch_seconds
            run = compiled.host.launch(launch.launch, launch.args, seconds=seconds)
            self._extents[sort] = run.threads_run
        limit = None
        if run.threads_run < run.threads:
            limit = f"checked on the first {run.threads_run:,} of {run.threads:,} threads only"
        return Outcome(labelled_arguments(compiled.kernel, launch), None, run.prints, limit)

    def machine_code(self, call: RecordedCall, saved: SavedCall) -> MachineCode | None:
        try:
            self.compile(call, saved)
        except Exception:  # `run` meets the same error, and it becomes the verdict
            return None
        compiled = self._compiled[call.program_file]
        if compiled.code is None:
            compiled.code = count_instructions(compiled.ptx, self._arch, compiled.max_registers)
        return compiled.code
