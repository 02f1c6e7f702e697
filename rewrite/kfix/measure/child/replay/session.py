"""Replays one kernel's calls: all of them on the original, then on the rewrite, then timed."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ...errors import summary
from ...journal import Journal
from ...recordings import RecordedCall
from ...results import Allocations, Check, CodeComparison, Equality, Pace
from ...workspace import Workspace
from .. import numba_internals
from ..cuda.fusion import fusion_difference
from ..project import Project
from ..saved.arguments import SavedCall
from ..saved.program import CannotReplay
from ..sources import Side
from ..stages import Stages
from . import cpu_runner
from .compare import Outcome, judge, unsteady_outputs
from .cpu_runner import CpuRunner
from .runner import Runner
from .spread import measure_spread
from .timing import Run, compare_speed

# What uninitialised memory holds in each side's two runs.
FILLERS = (0x41, 0x5A)
# A rewrite has hung once it takes this many seconds plus this many times the original.
HANG_SECONDS, HANG_FACTOR = 10, 50
SPREAD_RUNS = 4  # further runs of an original whose sums have no fixed order


@dataclass
class Baseline:
    outcome: Outcome
    unsteady: set[str]
    seconds: float
    spread: dict[str, float] = field(default_factory=dict)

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
    numba_internals.keep_modules_unimported()
    file, number = calls[0].kernel
    if project.kernel((file, number)).target == "cuda":
        from ..cuda import sides

        runner = sides.original_runner(project, stages)
        sides.warm_up(project.options.arch)
        return Sides(runner, runner.counterpart(project), tolerance)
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
        self._tolerance, self._is_brief = sides.tolerance, False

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
                if code := self._count_instructions(number):
                    self._count_traffic(number, code)
            self._report("check", number, check)

    def compare(self) -> None:
        numbers = range(len(self._calls))
        self._journal.write("device", name=self._original.device)
        baselines = [self._baseline(number) for number in numbers]
        if self._stages.compile_seconds:
            self._journal.write("compile time", seconds=self._stages.compile_seconds)
        checks = []
        for number, baseline in enumerate(baselines):
            code = self._count_instructions(number)
            check = baseline if isinstance(baseline, Check) else self._check(number, baseline)
            is_bitwise = check.verdict == "same" and self._tolerance is None
            if is_bitwise and code and (difference := fusion_difference(code)):
                check = Check("not checked", difference)
            if code and isinstance(baseline, Baseline) and check.verdict != "differs":
                self._count_traffic(number, code)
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
            first = self._original.run_counted(call, saved, FILLERS[0])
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
        unsteady = unsteady_outputs(first, second, self._tolerance)
        if first.raised is not None or not self._original.sums_in_any_order(call):
            return Baseline(first, unsteady, seconds)
        repeats = (self._original.run(call, saved, FILLERS[0]) for _ in range(SPREAD_RUNS))
        spread = measure_spread(first, itertools.chain([second], repeats))
        return Baseline(first, unsteady - spread.keys(), seconds, spread)

    def _check(self, number: int, baseline: Baseline) -> Check:
        """Twice, as for the original: a rewrite may be right only by luck of memory or threads."""
        first = self._check_once(number, baseline, FILLERS[0], counted=True)
        again = first.verdict == "same" and self._rewrite.may_be_lucky
        return self._check_once(number, baseline, FILLERS[1]) if again else first

    def _check_once(
        self, number: int, baseline: Baseline, filler: int, *, counted: bool = False
    ) -> Check:
        run = self._rewrite.run_counted if counted else self._rewrite.run
        self._stages.enter("running the rewrite", "rewrite", number, baseline.patience)
        try:
            outcome = run(self._calls[number], self._saved[number], filler)
        except CannotReplay as error:
            return Check("not checked", str(error))
        except Exception as error:
            return Check("differs", f"the rewrite does not compile ({summary(error)})")
        # Still the rewrite's stage: damage that it did to the heap may only show now.
        self._stages.enter("comparing", "rewrite", number)
        before, after = baseline.outcome.allocations, outcome.allocations
        if before is not None and after is not None:
            self._report("allocations", number, Allocations(before, after))
        if isinstance(baseline.outcome.raised, numba_internals.CompileError):
            rejected = isinstance(outcome.raised, numba_internals.CompileError)
            if rejected and any(call.raised is None for call in self._calls):
                return Check("same", "Numba rejects one call on both sides")
            return Check("not checked", "the original does not compile for a recorded call")
        if isinstance(outcome.raised, numba_internals.CompileError):
            return Check("differs", f"the rewrite does not compile ({summary(outcome.raised)})")
        return judge(baseline.outcome, outcome, baseline.unsteady, self._tolerance, baseline.spread)

    def _count_instructions(self, number: int) -> CodeComparison | None:
        call, saved = self._calls[number], self._saved[number]
        self._stages.enter("comparing", None, number)
        counts = []
        for runner in (self._original, self._rewrite):
            try:
                code = runner.machine_code(call, saved)
            except CannotReplay as error:
                self._journal.write("warning", text=f"no instruction counts: {error}")
                return None
            if code is None:
                return None
            counts.append(code)
        comparison = CodeComparison(self._project.options.arch, *counts)
        self._report("code", number, comparison)
        return comparison

    def _count_traffic(self, number: int, code: CodeComparison) -> None:
        call, saved = self._calls[number], self._saved[number]
        self._stages.enter("running the original", "original", number)
        if (before := self._original.traffic(call, saved)) is None:
            return
        patience = HANG_SECONDS + HANG_FACTOR * self._project.options.launch_seconds
        self._stages.enter("running the rewrite", "rewrite", number, patience)
        if after := self._rewrite.traffic(call, saved):
            old, new = replace(code.before, traffic=before), replace(code.after, traffic=after)
            self._report("code", number, CodeComparison(code.arch, old, new))

    def _pace(self, number: int, baseline: Baseline) -> Pace:
        if baseline.outcome.raised is not None:
            return Pace("not timed", "the call raises")
        running: list[Side] = []

        def announced(side: Side, run: Run, patience: float | None) -> Run:
            def announce_and_run() -> float:
                if running != [side]:
                    running[:] = [side]
                    self._stages.enter("timing", side, number, patience)
                return run()

            return announce_and_run

        try:
            timers = self._original.timers(self._rewrite, self._calls[number], self._saved[number])
            if timers is None:
                return Pace("not timed", "there is no GPU")
            return compare_speed(
                announced("original", timers[0], None),
                announced("rewrite", timers[1], baseline.patience),
                self._deadline - time.monotonic(),
                self._original.shortest_call,
                self._original.threads,
                self._is_brief,
            )
        except CannotReplay as error:
            return Pace("not timed", str(error))
        except Exception as error:
            return Pace("not timed", f"a timed call failed ({summary(error)})")
