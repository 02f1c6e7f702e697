"""What the CPU and CUDA replays share: one side's kernels, built from the recording."""

import inspect
import pickle
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...recordings import RecordedCall
from ...results import MachineCode, Traffic
from ..project import Project
from ..saved.arguments import Call, SavedCall
from ..saved.program import Program
from ..saved.rebuild import Rebuild
from ..sources import Side
from ..stages import Stages
from .compare import Outcome
from .timing import SHORTEST_CALL, Run


class Runner(ABC):
    shortest_call = SHORTEST_CALL  # that its timers can measure
    threads = 1  # of the CPU, for a parallel loop
    may_be_lucky = True  # a run may depend on thread order, or on what memory held

    def __init__(self, side: Side, project: Project, stages: Stages) -> None:
        self.side: Side = side
        self.project, self.stages = project, stages
        self._rebuilds: dict[tuple[str, int], Rebuild] = {}
        self.extends_libraries = False  # by an `overload` of the user's, which stays registered

    def rebuild(self, call: RecordedCall) -> Rebuild:
        path = Path(call.program_file)
        key = call.program_file, path.stat().st_size  # it may grow while the workload runs
        if key not in self._rebuilds:
            with path.open("rb") as file:
                pickle.load(file)  # the surroundings, applied at start-up
                program = pickle.load(file)
            self.extends_libraries |= bool(program.library_overloads)
            self._rebuilds[key] = self._build(program)
        return self._rebuilds[key]

    def _build(self, program: Program) -> Rebuild:
        return Rebuild(program, self.project, self.side)

    @abstractmethod
    def compile(self, call: RecordedCall, saved: SavedCall) -> None:
        """Do the compilation that this call needs, on the clock of `stages`."""

    @abstractmethod
    def run(self, call: RecordedCall, saved: SavedCall, filler: int) -> Outcome:
        """Make the call on fresh arguments. Uninitialised memory should hold `filler`."""

    def run_counted(self, call: RecordedCall, saved: SavedCall, filler: int) -> Outcome:
        """As `run`, with the count of allocations on a target that has one."""
        return self.run(call, saved, filler)

    def machine_code(self, call: RecordedCall, saved: SavedCall) -> MachineCode | None:
        """Instruction counts, for a target that has them."""
        return None

    def traffic(self, call: RecordedCall, saved: SavedCall) -> Traffic | None:
        """Counts of memory accesses, from a run of a call that has `machine_code`."""
        return None

    def timers(
        self, rewrite: "Runner", call: RecordedCall, saved: SavedCall
    ) -> tuple[Run, Run] | None:
        """A way to time this side and the rewrite; None on a machine that cannot."""
        return None

    def sums_in_any_order(self, call: RecordedCall) -> bool:
        """Whether this call, which has been run, may round differently from run to run."""
        return False

    @property
    def device(self) -> str | None:
        """The name of the GPU that it runs on."""
        return None


def labelled_arguments(kernel: Any, call: Call) -> dict[str, Any]:
    """The arguments that a kernel could write to, under the names of its parameters."""
    function = getattr(kernel, "__wrapped__", None)
    names: Sequence[str] = inspect.getfullargspec(function).args if function else ()
    labels = [f"`{names[n]}`" if n < len(names) else str(n + 1) for n in range(len(call.args))]
    pairs = [*zip(labels, call.args, strict=True), *((f"`{k}`", v) for k, v in call.kwargs.items())]
    return {f"argument {label}": _without_functions(value) for label, value in pairs}


def _without_functions(value: Any) -> Any:
    """Each side has its own copy of a function that is passed in, and none can change."""
    if isinstance(value, tuple):
        return tuple(map(_without_functions, value))
    return None if callable(value) else value
