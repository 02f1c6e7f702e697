"""Replays one kernel's calls: all of them on the original, then on the rewrite, then timed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..errors import summary
from ..journal import Journal
from ..recordings import RecordedCall
from ..results import Check, CodeComparison, Equality, Pace
from ..workspace import Workspace
from . import cpu_runner, numba_internals
from .arguments import SavedCall
from .compare import Outcome, judge, unsteady_outputs
from .cpu_runner import CpuRunner
from .program import CannotReplay
from .project import Project
from .runner import Runner
from .stages import Stages
from .timing import compare_speed

# What uninitialised memory holds in each side's two runs.
FILLERS = (0x41, 0x5A)
# A rewrite has hung once it takes this many seconds plus this many times the original.
HANG_SECONDS, HANG_FACTOR = 10, 50


@dataclass
class Baseline:
    outcome: Outcome
    unsteady: set[str]
    seconds: float

    @property
    def patience(self) -> float:
        return HANG_SECONDS + HANG_FACTOR * self.seconds


@dataclass(frozen=True)
class Sides:
    original: Runner
    rewrite: Runner
    tolerance: float | None  # None to compare bit for bit


def tolerance_for(
    calls: Sequence[RecordedCall], project: Project, *, rounding: bool = False
) -> float | None:
    keys = [calls[0].kernel, *(key for call in calls for key in call.reaches)]
    rounding = rounding or any(project.kernel((file, number)).rounding for file, number in keys)
    return project.options.tolerance if rounding else None


def prepare_sides(workspace: Workspace, journal: Journal, calls: Sequence[RecordedCall]) -> Sides:
    project, stages = Project(workspace), Stages(journal)
    tolerance = tolerance_for(calls, project)
    file, number = calls[0].kernel
    if project.kernel((file, number)).target == "cuda":
        from .cuda import runner as cuda_runner

        cuda_runner.warm_up(project.options.arch)
        return Sides(*cuda_runner.runners(project, stages), tolerance)
    cpu_runner.warm_up()
    numba_internals.hook_compiler_lock(stages.start_compiling, stages.stop_compiling)
    original = CpuRunner("original", project, stages)
    return Sides(original, CpuRunner("rewrite", project, stages), tolerance)


class Session:
    def __init__(
        self, sides: Sides, journal: Journal, calls: Sequence[RecordedCall], deadline: float
    ) -> None:
        self._journal, self._calls, self._deadline = journal, calls, deadline
        self._saved = [SavedCall(Path(call.arguments_file)) for call in calls]
        self._original, self._rewrite = sides.original, sides.rewrite
        self._project, self._stages = sides.original.project, sides.original.stages
        self._tolerance = sides.tolerance

    def compile_rewrite(self) -> None:
        """Time the rewrite's compilation, in a process that has not seen the original."""
        seen = set()
        for number, call in enumerate(self._calls):
            if call.program_file not in seen:
                seen.add(call.program_file)
                self._stages.enter("running the rewrite", "rewrite", number)
                self._rewrite.compile(call, self._saved[number])
        self._journal.write("compile time", seconds=self._stages.compile_seconds)

    def count(self) -> None:
        """Compile both sides of a CUDA kernel and count their instructions. Nothing is run."""
        for number, call in enumerate(self._calls):
            check = Check("not checked", "it was compiled but not run")
            for runner in (self._original, self._rewrite):
                self._stages.enter(f"compiling the {runner.side}", runner.side, number)
                try:
                    runner.compile(call, self._saved[number])
                except CannotReplay as error:
                    check = Check("not checked", str(error))
                    break
                except Exception as error:
                    verdict: Equality = "differs" if runner is self._rewrite else "not checked"
                    check = Check(verdict, f"the {runner.side} does not compile ({summary(error)})")
                    break
            else:
                self._count_instructions(number)
            self._report("check", number, check)

    def compare(self) -> None:
        numbers = range(len(self._calls))
        baselines = [self._baseline(number) for number in numbers]
        if self._stages.compile_seconds:
            self._journal.write("compile time", seconds=self._stages.compile_seconds)
        checks = []
        for number, baseline in enumerate(baselines):
            self._count_instructions(number)
            check = baseline if isinstance(baseline, Check) else self._check(number, baseline)
            self._report("check", number, check)
            checks.append(check)
        self._journal.write("compared")
        if any(check.verdict == "differs" for check in checks):
            return
        timed = set()
        for number in reversed(numbers):  # the largest first, in case time runs out
            call, baseline = self._calls[number], baselines[number]
            sort = call.variant, call.signature, *call.size
            if sort in timed:
                self._report("pace", number, Pace("not timed", "one of its size was timed"))
            elif isinstance(baseline, Baseline):
                self._report("pace", number, self._pace(number, baseline))
                if baseline.outcome.raised is None:
                    timed.add(sort)

    def _report(self, kind: str, number: int, result: Any) -> None:
        self._journal.write(kind, call=number, result=asdict(result))

    def _baseline(self, number: int) -> Baseline | Check:
        """What the original does with a call, or the verdict if that cannot be known."""
        call, saved = self._calls[number], self._saved[number]
        self._stages.enter("running the original", "original", number)
        try:
            first = self._original.run(call, saved, FILLERS[0])
            start = time.perf_counter()
            second = self._original.run(call, saved, FILLERS[1])
            seconds = time.perf_counter() - start
        except CannotReplay as error:
            return Check("not checked", str(error))
        except Exception as error:
            return Check("not checked", f"the original could not be rebuilt ({summary(error)})")
        if first.raised is not None and type(first.raised).__name__ != call.raised:
            reason = f"the original fails in the replay only ({summary(first.raised)})"
            return Check("not checked", reason)
        return Baseline(first, unsteady_outputs(first, second, self._tolerance), seconds)

    def _check(self, number: int, baseline: Baseline) -> Check:
        """Twice, as for the original: a rewrite may be right only by luck of memory or threads."""
        first = self._check_once(number, baseline, FILLERS[0])
        return self._check_once(number, baseline, FILLERS[1]) if first.verdict == "same" else first

    def _check_once(self, number: int, baseline: Baseline, filler: int) -> Check:
        self._stages.enter("running the rewrite", "rewrite", number, baseline.patience)
        try:
            outcome = self._rewrite.run(self._calls[number], self._saved[number], filler)
        except CannotReplay as error:
            return Check("not checked", str(error))
        except Exception as error:
            return Check("differs", f"the rewrite does not compile ({summary(error)})")
        # Still the rewrite's stage: damage that it did to the heap may only show now.
        self._stages.enter("comparing", "rewrite", number)
        if isinstance(baseline.outcome.raised, numba_internals.CompileError):
            rejected = isinstance(outcome.raised, numba_internals.CompileError)
            if rejected and any(call.raised is None for call in self._calls):
                return Check("same", "Numba rejects one call on both sides")
            return Check("not checked", "the original does not compile for a recorded call")
        if isinstance(outcome.raised, numba_internals.CompileError):
            return Check("differs", f"the rewrite does not compile ({summary(outcome.raised)})")
        return judge(baseline.outcome, outcome, baseline.unsteady, self._tolerance)

    def _count_instructions(self, number: int) -> None:
        call, saved = self._calls[number], self._saved[number]
        self._stages.enter("comparing", None, number)
        counts = []
        for runner in (self._original, self._rewrite):
            try:
                code = runner.machine_code(call, saved)
            except CannotReplay as error:
                self._journal.write("warning", text=f"no instruction counts: {error}")
                return
            if code is None:
                return
            counts.append(code)
        self._report("code", number, CodeComparison(self._project.options.arch, *counts))

    def _pace(self, number: int, baseline: Baseline) -> Pace:
        original, rewrite = self._original, self._rewrite
        if not (isinstance(original, CpuRunner) and isinstance(rewrite, CpuRunner)):
            return Pace("not timed", "kfix does not time CUDA kernels")
        if baseline.outcome.raised is not None:
            return Pace("not timed", "the call raises")
        call, saved = self._calls[number], self._saved[number]
        buffers = saved.allocate()  # shared, so that neither side gets luckier addresses
        running: list[CpuRunner] = []

        def timed(runner: CpuRunner, patience: float | None) -> Callable[[], float]:
            def run() -> float:
                if running != [runner]:
                    running[:] = [runner]
                    self._stages.enter("timing", runner.side, number, patience)
                return runner.time_once(call, saved, buffers)

            return run

        seconds_left = self._deadline - time.monotonic()
        try:
            return compare_speed(
                timed(original, None), timed(rewrite, baseline.patience), seconds_left
            )
        except Exception as error:
            return Pace("not timed", f"a timed call failed ({summary(error)})")
