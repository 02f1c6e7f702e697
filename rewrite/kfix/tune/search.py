"""Finding, for each kernel that the workload calls, the changes that are equal and faster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kfix.measure.results import TrialResult
from kfix.measure.trials import Trials
from kfix.tune.candidate import Candidate, Candidates, Key, Place, Plan
from kfix.tune.results import KernelTuning

_COLD_SHARE = 0.01
_MOST_SUBSETS = 6


@dataclass(frozen=True)
class _Attempt:
    plan: Plan
    candidate: Candidate
    trial: TrialResult | None  # None if nothing that the kernel runs has changed

    @property
    def is_same(self) -> bool:
        return self.trial is None or self.trial.check.verdict == "same"

    @property
    def differs(self) -> bool:
        return self.trial is not None and self.trial.check.verdict == "differs"

    @property
    def is_slower(self) -> bool:
        return self.trial is not None and any(c.pace.verdict == "slower" for c in self.trial.calls)

    @property
    def gain(self) -> float | None:
        timing = self.trial.pace.timing if self.trial else None
        return timing.speedup.median if timing else None


class Search:
    """For one file. Kernels may share a callee, so all are checked again at the end."""

    def __init__(
        self,
        candidates: Candidates,
        number: int,
        trials: Trials,
        min_gain: float,
        progress: Callable[[str], None],
    ) -> None:
        self._candidates, self._number, self._trials = candidates, number, trials
        self._min_gain, self._progress = min_gain, progress
        keys = list(candidates.kernels)
        candidates.seen = {
            keys[k]: seen
            for (file, k), seen in trials.seen.items()
            if file == number and k < len(keys)
        }
        self._built: dict[Plan, Candidate] = {}
        self._tried: dict[tuple[Key, str], TrialResult] = {}
        self._notes: dict[Key, str] = {}
        self._bugs: set[Key] = set()

    def run(self) -> tuple[Candidate, list[KernelTuning]]:
        seen = self._candidates.seen
        total = sum(kernel.seconds for kernel in self._trials.seen.values())
        entries = sorted(seen, key=lambda key: -seen[key].seconds)
        plan = Plan()
        for key in entries:
            if not self._min_gain or seen[key].seconds >= _COLD_SHARE * total:
                plan = self._best_for(key, plan)
        while failing := next((k for k in entries if self._is_harmed(k, plan)), None):
            plan = self._without(failing, plan)
        return self._build(plan), [self._tuning(key, self._attempt(key, plan)) for key in entries]

    def _best_for(self, key: Key, base: Plan) -> Plan:
        own = self._candidates.reached_from(key) - base.untouched
        best = self._attempt(key, replace(base, tuned=base.tuned | own))
        if best.differs and best.candidate.rounds & own:
            self._notes[key] = f"rounding was dropped: {_reason(best)}"
            best = self._attempt(key, replace(best.plan, exact=best.plan.exact | own))
        if best.differs:
            return self._after_difference(key, best, base)
        if self._min_gain and best.is_same:
            pinned = self._attempt(key, replace(best.plan, pinned=best.plan.pinned | own))
            if (
                pinned.is_same
                and (pinned.gain or 0) >= (best.gain or 1) * self._min_gain
                and not pinned.is_slower
            ):
                best = pinned
        if best.trial is None or self._wins(best):
            return best.plan
        if best.gain and (subset := self._winning_subset(key, best)):
            return subset.plan
        self._notes[key] = f"nothing that needs the workload was kept: {_reason(best)}"
        return base

    def _wins(self, attempt: _Attempt) -> bool:
        fast_enough = not self._min_gain or (
            (attempt.gain or 0) >= self._min_gain and not attempt.is_slower
        )
        return attempt.trial is not None and attempt.is_same and fast_enough

    def _winning_subset(self, key: Key, full: _Attempt) -> _Attempt | None:
        """Leave one group of statements out at a time, and keep it out if that helps."""
        best, own = full, self._candidates.reached_from(key)
        groups = _groups(sorted(place for place in full.candidate.changes if place[0] in own))
        for group in groups if len(groups) > 1 else ():
            attempt = self._attempt(key, replace(best.plan, skipped=best.plan.skipped | set(group)))
            if attempt.is_same and _merit(attempt) > _merit(best):
                best = attempt
            if self._wins(best):
                self._notes[key] = "some statements were left, since they were slower rewritten"
                return best
        return None

    def _is_harmed(self, key: Key, plan: Plan) -> bool:
        attempt = self._attempt(key, plan)
        if attempt.differs:
            self._after_difference(key, attempt, plan)
        elif attempt.is_slower:
            self._notes[key] = "its changes were slower"
        return (attempt.differs or attempt.is_slower) and not self._candidates.reached_from(
            key
        ) <= plan.untouched

    def _after_difference(self, key: Key, attempt: _Attempt, base: Plan) -> Plan:
        is_exact = not attempt.candidate.rounds & self._candidates.reached_from(key)
        self._notes[key] = f"its changes were dropped: {_reason(attempt)}"
        if is_exact:
            self._notes[key] += (
                ". They should have been exact, so this is a bug in kfix; please report it"
            )
            self._bugs.add(key)
        return self._without(key, base)

    def _without(self, key: Key, plan: Plan) -> Plan:
        return replace(plan, untouched=plan.untouched | self._candidates.reached_from(key))

    def _build(self, plan: Plan) -> Candidate:
        if plan not in self._built:
            self._progress(f"{self._candidates.original.path}: rewriting")
            self._built[plan] = self._candidates.build(plan)
        return self._built[plan]

    def _attempt(self, key: Key, plan: Plan) -> _Attempt:
        candidates, candidate = self._candidates, self._build(plan)
        reached = candidates.reached_from(key)
        if not any(owner in reached for owner, _ in candidate.changes):
            return _Attempt(plan, candidate, None)
        code = (key, candidates.code_of(candidate, reached))
        if code not in self._tried:
            self._tried[code] = self._trials.trial(
                (self._number, list(candidates.kernels).index(key)),
                {self._number: candidate.data},
                rounding=bool(candidate.rounds & reached),
                timed=self._min_gain > 0,
                derived=True,
            )
        return _Attempt(plan, candidate, self._tried[code])

    def _tuning(self, key: Key, attempt: _Attempt) -> KernelTuning:
        reached, candidate = self._candidates.reached_from(key), attempt.candidate
        seen, trial = self._candidates.seen[key], attempt.trial
        return KernelTuning(
            self._candidates.original.path,
            key[0],
            seen.calls,
            seen.seconds,
            trial.check if trial else None,
            trial.pace if trial else None,
            tuple(
                sorted(
                    {
                        f.rule
                        for (owner, _), found in candidate.changes.items()
                        if owner in reached
                        for f in found
                    }
                )
            ),
            {
                name: words
                for (name, n), words in candidate.preconditions.items()
                if (name, n) in reached
            },
            self._notes.get(key),
            key in self._bugs,
        )


def _groups(places: Sequence[Place]) -> list[Sequence[Place]]:
    size = -(-len(places) // _MOST_SUBSETS)
    return [places[start : start + size] for start in range(0, len(places), size or 1)]


def _merit(attempt: _Attempt) -> float:
    """The gain at the size where it is least."""
    timings = [call.pace.timing for call in attempt.trial.calls] if attempt.trial else []
    return min((timing.speedup.median for timing in timings if timing), default=0.0)


def _reason(attempt: _Attempt) -> str:
    assert attempt.trial
    check, pace = attempt.trial.check, attempt.trial.pace
    if check.verdict != "same":
        return f"{'the result differs' if attempt.differs else 'not checked'} ({check.reason})"
    if attempt.gain is None:
        return f"not timed ({pace.reason})"
    return "slower at a recorded size" if attempt.is_slower else f"the gain was {attempt.gain:.2f}x"
