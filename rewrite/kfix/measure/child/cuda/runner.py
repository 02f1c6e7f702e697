"""Runs one side of a CUDA kernel on the CPU, and counts its instructions and memory accesses."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ...recordings import RecordedCall
from ...results import MachineCode, Traffic
from ..project import Project
from ..replay.compare import Outcome, unsteady_outputs
from ..replay.runner import Runner, labelled_arguments
from ..saved.arguments import SavedCall
from ..saved.program import CannotReplay, Program
from ..saved.rebuild import Rebuild
from ..sources import Side
from ..stages import Stages
from . import internals
from .device_globals import DeviceGlobals
from .host_kernel import HostKernel
from .occupancy import occupancy
from .sass import count_instructions
from .traffic import TrafficCounter

# How many threads to run, for each sort of launch.
Extents = dict[tuple[object, ...], int]
Host = TypeVar("Host", bound=HostKernel)


@dataclass
class _Compiled:
    kernel: Any
    argtypes: tuple[Any, ...]
    ptx: str
    max_registers: int | None
    lowered: internals.Lowered | None = None
    host: HostKernel | None = None
    counter: TrafficCounter | None = None
    code: MachineCode | None = None
    traffic: dict[str, Traffic | None] = field(default_factory=dict)  # by call


class CudaRunner(Runner):
    may_be_lucky = False

    def __init__(self, side: Side, project: Project, stages: Stages, extents: Extents) -> None:
        super().__init__(side, project, stages)
        self._extents = extents
        self._arch = project.options.arch
        self._compiled: dict[str, _Compiled] = {}
        self._globals: dict[Rebuild, DeviceGlobals] = {}

    def _build(self, program: Program) -> Rebuild:
        device_globals = self._allocate_globals(program)
        rebuild = Rebuild(program, self.project, self.side, device_globals.arrays)
        self._globals[rebuild] = device_globals
        return rebuild

    def _allocate_globals(self, program: Program) -> DeviceGlobals:
        return DeviceGlobals(program.device_arrays)

    def counterpart(self, project: Project) -> "CudaRunner":
        """A runner for the project's rewrite, which will run the same part of each grid."""
        return CudaRunner("rewrite", project, self.stages, self._extents)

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
                compiled.host = self._for_host(HostKernel, compiled)
        launch = saved.restore(self.rebuild(call))
        assert launch.launch is not None
        device_globals = self._globals[self.rebuild(call)]
        device_globals.fill(launch.device_arrays)
        sort = call.program_file, launch.launch, *call.size
        extent = self._extents.get(sort)
        run = compiled.host.launch(
            launch.launch,
            launch.args,
            seconds=self.project.options.launch_seconds if extent is None else math.inf,
            threads=extent,
            shared_bytes=launch.shared_bytes,
        )
        self._extents[sort] = run.threads_run
        outputs = labelled_arguments(compiled.kernel, launch) | device_globals.outputs()
        outcome = Outcome(outputs, None, run.prints)
        if run.part is not None:
            outcome.limit = f"checked on {run.part} only"
            untouched = labelled_arguments(compiled.kernel, saved.restore(self.rebuild(call)))
            untouched |= device_globals.labelled(launch.device_arrays)
            if not unsteady_outputs(Outcome(untouched), outcome, None):
                outcome.limit += ", which changed no array"
        return outcome

    def machine_code(self, call: RecordedCall, saved: SavedCall) -> MachineCode | None:
        try:
            self.compile(call, saved)
        except Exception:  # `run` meets the same error, and it becomes the verdict
            return None
        compiled = self._compiled[call.program_file]
        if compiled.code is None:
            traced = internals.compile_traced(compiled.kernel, compiled.argtypes, self._arch)
            compiled.code = count_instructions(
                compiled.ptx, self._arch, compiled.max_registers, traced
            )
        code, (shape, dynamic_bytes) = compiled.code, saved.configuration
        assert shape is not None
        shared_bytes = code.shared_bytes + dynamic_bytes
        share = occupancy(self._arch, code.registers, shared_bytes, math.prod(shape[1]))
        return replace(code, occupancy=share)

    def traffic(self, call: RecordedCall, saved: SavedCall) -> Traffic | None:
        compiled = self._compiled[call.program_file]
        if call.arguments_file not in compiled.traffic:
            try:
                compiled.traffic[call.arguments_file] = self._count_traffic(call, saved)
            except CannotReplay:  # `run` gives the reason
                compiled.traffic[call.arguments_file] = None
        return compiled.traffic[call.arguments_file]

    def _count_traffic(self, call: RecordedCall, saved: SavedCall) -> Traffic | None:
        compiled, sample = self._compiled[call.program_file], ("traffic", call.arguments_file)
        if compiled.counter is None:
            with self.stages.compiling(counted=False):
                compiled.counter = self._for_host(TrafficCounter, compiled)
        launch = saved.restore(self.rebuild(call))
        assert launch.launch is not None
        device_globals = self._globals[self.rebuild(call)]
        device_globals.fill(launch.device_arrays)
        accesses = compiled.counter.record(
            launch.launch,
            launch.args,
            others=device_globals.arrays,
            threads=self._extents.get(sample),
            shared_bytes=launch.shared_bytes,
        )
        if accesses is None:
            return None
        self._extents[sample] = accesses.threads
        return accesses.traffic()

    def _for_host(self, kind: type[Host], compiled: _Compiled) -> Host:
        kernel, argtypes = compiled.kernel, compiled.argtypes
        compiled.lowered = compiled.lowered or internals.lower(kernel, argtypes, self._arch)
        return kind(kernel, argtypes, self._arch, compiled.lowered)
