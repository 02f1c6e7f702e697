"""Compares the two sides on derived inputs, where the original is well defined."""

import time
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path

import numba
import numpy as np

from ...errors import summary
from ...recordings import RecordedCall
from ...results import Check
from .. import numba_internals
from ..forked import CAN_FORK, answer_from_fork
from ..saved.arguments import Call
from . import derived_inputs
from .checked_build import CheckedRunner
from .compare import Outcome, exception_name, judge, unsteady_outputs
from .cpu_runner import CpuRunner
from .derived_inputs import Derivation, DerivedCall
from .rounding_noise import is_finite, without_residue
from .session import FILLERS, Baseline
from .shape_checks import raising_lost_index_errors

SLOW_CALL = 0.05  # seconds; inputs are derived from a scaled-down version of a slower call
SCREEN_SECONDS, SCREEN_FACTOR = 0.5, 10  # the original hangs past this, plus so many usual runs
BUDGET_SECONDS = 8  # for screening one call's inputs, and again for comparing on them
# Under rounding, these inputs look for wrong logic, which is off by far more than the tolerance.
# In units of it: how far a nudge may move the original, and how far the rewrite may be off.
STEADY_WITHIN, EQUAL_WITHIN = 10, 100


@dataclass
class Screening:
    """The inputs on which the bounds-checked original finishes, each with what it raises."""

    passed: list[tuple[Derivation, str | None]] = field(default_factory=list)
    limit: str | None = None


@dataclass(frozen=True)
class DerivedCheck:
    number: int
    call: RecordedCall
    baseline: Baseline
    original: CpuRunner
    tolerance: float | None
    discarded: Set[str]  # inputs on which the original ended an earlier worker

    def screen(self, checked: CheckedRunner) -> Screening:
        if not CAN_FORK:
            return Screening(limit="derived inputs need a system with fork")
        checked.stages.enter("checking the original's bounds", "original", self.number)
        # Compiles here, once, what each fork will run.
        raised = checked.run(self.call, self._saved(Derivation()), FILLERS[0]).raised
        if isinstance(raised, numba_internals.CompileError):
            return Screening(limit=f"the original has no bounds-checked build ({summary(raised)})")
        recorded = self._arguments(Derivation())
        types = _types(recorded)
        bases = list(derived_inputs.scaled_down(recorded))
        del recorded

        def ending(derivation: Derivation) -> str | None:
            def run() -> str:
                if _types(self._arguments(derivation)) != types:
                    raise TypeError("it would compile anew")
                with raising_lost_index_errors():
                    outcome = checked.run(self.call, self._saved(derivation), FILLERS[0])
                if isinstance(outcome.raised, IndexError | SystemError | MemoryError):
                    raise outcome.raised
                return exception_name(outcome) or ""

            return answer_from_fork(run, SCREEN_SECONDS + SCREEN_FACTOR * self.baseline.seconds)

        slow = self.baseline.seconds > SLOW_CALL
        base = next((base for base in bases if slow and ending(base) == ""), Derivation())
        screening, deadline = Screening(), time.monotonic() + BUDGET_SECONDS
        finite = self.tolerance is not None
        for derivation in derived_inputs.variations(base, self._arguments(base), finite=finite):
            if time.monotonic() > deadline:
                screening.limit = "there was no time for more"
                break
            if (ended := ending(derivation)) is not None:
                screening.passed.append((derivation, ended or None))
        return screening

    def compare(self, screening: Screening, rewrite: CpuRunner) -> Check:
        stages, agreed, refused, limit = rewrite.stages, 0, 0, screening.limit
        names = self.original.rebuild(self.call).function_names()
        tolerance = None if self.tolerance is None else self.tolerance * EQUAL_WITHIN
        deadline = time.monotonic() + BUDGET_SECONDS
        for derivation, raises in screening.passed:
            label = f"{self.call.description} with {derivation.name}"
            if time.monotonic() > deadline:
                limit = "there was no time for more"
                break
            if label in self.discarded:
                continue
            with stages.on_derived_input(label):
                old = self._well_defined_outcome(derivation, raises)
                if old is None:
                    continue
                stages.enter("running the rewrite", "rewrite", self.number, self.baseline.patience)
                new = rewrite.run(self.call, self._saved(derivation), FILLERS[1])
                if _is_refusal(new.raised, names):
                    refused += 1
                    continue
                if self.tolerance is not None:
                    usual = self.baseline.outcome.outputs
                    for name in old.outputs.keys() & new.outputs.keys() & usual.keys():
                        values = old.outputs[name], new.outputs[name], usual[name]
                        new.outputs[name] = without_residue(*values, self.tolerance)
                check = judge(old, new, set(), tolerance)
                if check.verdict == "differs" and not self._is_repeated(old, derivation):
                    continue
            if check.verdict == "differs":
                return Check("differs", f"on the derived input {label}: {check.reason}")
            agreed += check.verdict == "same"
        notes = [f"derived inputs checked: {agreed}"]
        notes += [f"{refused} more are outside the preconditions"] if refused else []
        return Check("same", ", ".join(filter(None, [*notes, limit])))

    def _well_defined_outcome(self, derivation: Derivation, raises: str | None) -> Outcome | None:
        first = self._run_original(derivation, FILLERS[0])
        if exception_name(first) != raises:  # as when a parallel loop loses an exception
            return None
        repeats, tolerance = [derivation], None
        if self.tolerance is not None:
            if not is_finite(list(first.outputs.values())):
                return None  # undefined under fastmath, and a matter of order in a sum
            repeats = [derived_inputs.nudged(derivation, seed) for seed in (1, 2)]
            tolerance = self.tolerance * STEADY_WITHIN
        for repeat in repeats:
            if unsteady_outputs(first, self._run_original(repeat, FILLERS[1]), tolerance):
                return None
        return first

    def _is_repeated(self, old: Outcome, derivation: Derivation) -> bool:
        """A filler can miss a block, so two runs of the original may have agreed by luck."""
        runs = (self._run_original(derivation, filler) for filler in FILLERS * 2)
        return not any(unsteady_outputs(old, run, self.tolerance) for run in runs)

    def _run_original(self, derivation: Derivation, filler: int) -> Outcome:
        stages = self.original.stages
        stages.enter("running the original", "original", self.number, self.baseline.patience)
        return self.original.run(self.call, self._saved(derivation), filler)

    def _saved(self, derivation: Derivation) -> DerivedCall:
        return DerivedCall(Path(self.call.arguments_file), derivation)

    def _arguments(self, derivation: Derivation) -> Call:
        return self._saved(derivation).restore(self.original.rebuild(self.call))


def _types(call: Call) -> list[object]:
    values = (*call.args, *call.kwargs.values())
    return [numba.typeof(value) for value in values if isinstance(value, np.ndarray | tuple)]


def _is_refusal(error: BaseException | None, names: Set[str]) -> bool:
    """Whether a precondition of the kernel or of a callee raised this."""
    if isinstance(error, SystemError):  # from inside a parallel loop
        error = error.__cause__
    return type(error) is ValueError and any(str(error).startswith(f"{n} needs ") for n in names)
