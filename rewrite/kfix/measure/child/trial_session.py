"""One trial of a rewrite, reusing what earlier trials learned about the original."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..journal import Journal
from ..recordings import RecordedCall
from ..results import Check, Pace
from ..trial_request import TrialRequest
from ..workspace import Workspace
from . import cpu_runner, numba_internals
from .checked_build import CheckedRunner
from .cpu_runner import CpuRunner
from .derived_check import DerivedCheck, Screening
from .project import Project
from .session import Baseline, Session, Sides, tolerance_for
from .stages import Stages

CallKey = tuple[str, float | None]  # a call's file, and the tolerance that it is compared within


@dataclass
class Originals:
    """What outlives a trial."""

    workspace: Workspace
    plain: CpuRunner
    checked: CheckedRunner
    baselines: dict[CallKey, Baseline | Check] = field(default_factory=dict)
    screenings: dict[CallKey, Screening] = field(default_factory=dict)


def prepare_originals(workspace: Workspace, journal: Journal) -> Originals:
    project, stages = Project(workspace), Stages(journal)
    numba_internals.disable_caching()
    cpu_runner.warm_up()
    numba_internals.hook_compiler_lock(stages.start_compiling, stages.stop_compiling)
    plain = CpuRunner("original", project, stages)
    return Originals(workspace, plain, CheckedRunner("original", project, stages))


class TrialSession(Session):
    def __init__(
        self,
        originals: Originals,
        request: TrialRequest,
        journal: Journal,
        calls: Sequence[RecordedCall],
        deadline: float,
    ) -> None:
        stages = originals.plain.stages
        stages.report_to(journal)
        project = Project(originals.workspace, dict(request.rewritten))
        self._originals, self._request = originals, request
        self._candidate = CpuRunner("rewrite", project, stages)
        tolerance = tolerance_for(calls, project, rounding=request.rounding)
        sides = Sides(originals.plain, self._candidate, tolerance)
        super().__init__(sides, journal, calls, deadline)
        # Baselines hold whole outputs, so only this trial's are kept.
        for key in originals.baselines.keys() - set(map(self._key, calls)):
            del originals.baselines[key]

    def _key(self, call: RecordedCall) -> CallKey:
        return call.arguments_file, self._tolerance

    def _baseline(self, number: int) -> Baseline | Check:
        key, baselines = self._key(self._calls[number]), self._originals.baselines
        if key not in baselines:
            baselines[key] = super()._baseline(number)
        return baselines[key]

    def _check(self, number: int, baseline: Baseline) -> Check:
        check = super()._check(number, baseline)
        if check.verdict == "same" and self._request.derived and self._derives_from(number):
            derived = self._check_derived(number, baseline)
            reason = "; ".join(filter(None, [check.reason, derived.reason]))
            check = derived if derived.verdict == "differs" else replace(check, reason=reason)
        if check.verdict == "differs":
            self._originals.baselines.clear()  # a wrong rewrite may have written over them
        return check

    def _derives_from(self, number: int) -> bool:
        """One call of each signature is enough: the last, as the first often sees only zeros."""
        call = self._calls[number]
        return call.raised is None and not any(
            (later.variant, later.signature, later.raised) == (call.variant, call.signature, None)
            for later in self._calls[number + 1 :]
        )

    def _check_derived(self, number: int, baseline: Baseline) -> Check:
        originals, call = self._originals, self._calls[number]
        discarded = set(self._request.discarded)
        derived = DerivedCheck(number, call, baseline, originals.plain, self._tolerance, discarded)
        key = self._key(call)
        if key not in originals.screenings:
            originals.screenings[key] = derived.screen(originals.checked)
        return derived.compare(originals.screenings[key], self._candidate)

    def _pace(self, number: int, baseline: Baseline) -> Pace:
        return super()._pace(number, baseline) if self._request.timed else Pace("not timed")
