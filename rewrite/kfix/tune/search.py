"""Finding, for each kernel that the workload calls, the changes that are equal and faster."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from kfix.discover.options import Target
from kfix.measure.results import TrialResult
from kfix.measure.trials import Trials
from kfix.settings import INDEX_BITS
from kfix.tune.attempt import Attempt
from kfix.tune.candidate import Candidate, Candidates, Key, Plan
from kfix.tune.results import KernelTuning
from kfix.tune.seen import may_exceed_32_bits
from kfix.tune.subsets import Subsets

_COLD_SHARE = 0.01
_MOST_GROWTH = 2  # past it, a shorter form is taken if it keeps this share of the speed:
_SPEED_KEPT = 0.5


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
        self.candidates, self.number, self._trials = candidates, number, trials
        self._min_gain, self._progress = min_gain, progress
        keys = list(candidates.kernels)
        candidates.seen = {
            keys[k]: seen
            for (file, k), seen in trials.seen.items()
            if file == number and k < len(keys)
        }
        self._built: dict[Plan, Candidate] = {}
        self._tried: dict[tuple[Key, str, bool], TrialResult] = {}
        self._notes: dict[Key, str] = {}
        self._bugs: set[Key] = set()
        self._plan = Plan()

    def run(self) -> None:
        seen = self.candidates.seen
        total = sum(k.seconds for k in self._trials.seen.values() if not k.most_threads)
        entries = self._entries
        huge = [key for key in entries if self._is_cuda(key) and may_exceed_32_bits(seen[key])]
        plan = Plan().choosing([(key, None) for key in huge], INDEX_BITS, 64)
        for key in entries:
            is_hot = self._is_cuda(key) or seen[key].seconds >= _COLD_SHARE * total
            if is_hot or not self._min_gain:
                plan = self._best_for(key, plan)
        self._settle(plan)

    @property
    def best(self) -> Candidate:
        return self._build(self._plan)

    def tunings(self) -> list[KernelTuning]:
        return [self._tuning(key, self._attempt(key, self._plan)) for key in self._entries]

    def drop(self, keys: Collection[Key], note: str) -> None:
        """Leave these kernels as they were."""
        for entry in self._entries:
            if not self.candidates.reached_from(entry).isdisjoint(keys):
                self._notes[entry] = note
        self._settle(replace(self._plan, untouched=self._plan.untouched.union(keys)))

    @property
    def _entries(self) -> list[Key]:
        return sorted(self.candidates.seen, key=lambda key: -self.candidates.seen[key].seconds)

    def _settle(self, plan: Plan) -> None:
        while failing := next((k for k in self._entries if self._is_harmed(k, plan)), None):
            plan = self._without(failing, plan)
        self._plan = plan

    def _is_cuda(self, key: Key) -> bool:
        return self.candidates.kernels[key].options.target is Target.CUDA

    def _best_for(self, key: Key, base: Plan) -> Plan:
        plan = self._best_serial(key, base)
        own = self.candidates.reached_from(key) - plan.untouched
        if not self.candidates.may_use_threads or self._is_cuda(key):
            return plan
        wider = replace(base, tuned=base.tuned | own, threaded=base.threaded | own)
        wider = replace(wider, pinned=plan.pinned, exact=plan.exact, untouched=plan.untouched)
        if not self._build(wider).threads & own:
            return plan
        serial, best = self._attempt(key, plan), self._attempt(key, wider)
        if best.is_same and self._min_gain:
            subsets = Subsets(partial(self._attempt, key), self._build, own, self._min_gain)
            best = self._refined(key, best, subsets, own)
        wins = not self._min_gain or best.beats_at_every_size(serial, self._min_gain)
        if not (best.is_same and best.candidate.threads & own and wins):
            return plan
        self._notes.pop(key, None)
        return best.plan

    def _best_serial(self, key: Key, base: Plan) -> Plan:
        own = self.candidates.reached_from(key) - base.untouched
        best = self._attempt(key, replace(base, tuned=base.tuned | own))
        if best.trial is None and self._min_gain and not self._is_cuda(key):
            best = self._attempt(key, replace(best.plan, pinned=best.plan.pinned | own))
        if best.differs and best.candidate.rounds & own:
            best = self._with_less_rounding(key, best, own)
        if best.differs and self._is_cuda(key):  # a size check may have refused a launch
            best = self._attempt(key, best.plan.choosing([(key, None)], INDEX_BITS, 64))
        if best.differs:
            return self._after_difference(key, best, base)
        if best.trial is None or (best.is_same and not self._min_gain):
            return best.plan
        subsets = Subsets(
            partial(self._attempt, key, checked=False), self._build, own, self._min_gain
        )
        if best.is_same:
            best = self._attempt(key, self._refined(key, best, subsets, own).plan)
        if best.trial is None or (best.is_same and best.is_worth(self._min_gain)):
            return best.plan
        if best.is_same and (best.gain or best.code) and (subset := subsets.that_wins(best)):
            self._notes[key] = "some statements were left, since they were slower rewritten"
            return subset.plan
        self._notes[key] = f"nothing that needs the workload was kept: {best.why_dropped()}"
        return base

    def _with_less_rounding(self, key: Key, best: Attempt, own: frozenset[Key]) -> Attempt:
        """Without each rule that rounds, the last first, and then with none."""
        self._notes[key] = f"rounding was dropped: {best.why_dropped()}"
        used = best.candidate.rounding_rules
        rules = [rule.name for rule in reversed(self.candidates.rules) if rule.name in used]
        for rule in rules if rules[1:] else ():
            declined = best.plan.declined | {((each, None), rule) for each in own}
            if (fewer := self._attempt(key, replace(best.plan, declined=declined))).is_same:
                self._notes[key] = f"{rule} was dropped: {best.why_dropped()}"
                return fewer
        return self._attempt(key, replace(best.plan, exact=best.plan.exact | own))

    def _refined(self, key: Key, best: Attempt, subsets: Subsets, own: frozenset[Key]) -> Attempt:
        best = subsets.with_best_places(best)
        if not self._is_cuda(key):
            pinned = self._attempt(key, replace(best.plan, pinned=best.plan.pinned | own))
            best = pinned if pinned.is_same and pinned.beats(best, self._min_gain) else best
            best = self._shortened(key, best, own)
        return subsets.without_idle(best, [r.name for r in self.candidates.rules if r.may_lose])

    def _shortened(self, key: Key, best: Attempt, own: frozenset[Key]) -> Attempt:
        limit = _MOST_GROWTH * len(self.candidates.original.original.splitlines())
        if best.candidate.lines <= limit or not best.candidate.rounds & own:
            return best
        plan = replace(best.plan, compact=best.plan.compact | own)
        if self._build(plan).lines >= best.candidate.lines:
            return best
        short = self._attempt(key, plan)
        is_fast = (short.gain or 0) >= _SPEED_KEPT * (best.gain or 0)
        return short if short.is_same and short.is_worth(self._min_gain) and is_fast else best

    def _is_harmed(self, key: Key, plan: Plan) -> bool:
        attempt = self._attempt(key, plan)
        is_slower = attempt.is_slower and self._min_gain > 0
        if attempt.differs:
            self._after_difference(key, attempt, plan)
        elif is_slower:
            self._notes[key] = f"its changes were dropped: {attempt.why_dropped()}"
        is_untouched = self.candidates.reached_from(key) <= plan.untouched
        return (attempt.differs or is_slower) and not is_untouched

    def _after_difference(self, key: Key, attempt: Attempt, base: Plan) -> Plan:
        is_exact = not attempt.candidate.rounds & self.candidates.reached_from(key)
        self._notes[key] = f"its changes were dropped: {attempt.why_dropped()}"
        if is_exact:
            self._notes[key] += (
                ". They should have been exact, so this is a bug in kfix; please report it"
            )
            self._bugs.add(key)
        return self._without(key, base)

    def _without(self, key: Key, plan: Plan) -> Plan:
        return replace(plan, untouched=plan.untouched | self.candidates.reached_from(key))

    def _build(self, plan: Plan) -> Candidate:
        if plan not in self._built:
            self._progress(f"{self.candidates.original.path}: rewriting")
            self._built[plan] = self.candidates.build(plan)
        return self._built[plan]

    def _attempt(self, key: Key, plan: Plan, checked: bool = True) -> Attempt:
        """Unless `checked`, a CUDA kernel may be compiled only, which saves most of the time."""
        candidates, candidate = self.candidates, self._build(plan)
        reached = candidates.reached_from(key)
        if not any(owner in reached for owner, _ in candidate.changes):
            return Attempt(plan, candidate, None)
        code = candidates.code_of(candidate, reached)
        checked = checked or not self._is_cuda(key) or (key, code, True) in self._tried
        checked = checked or any(t.pace.timing for (k, *_), t in self._tried.items() if k == key)
        if (key, code, checked) not in self._tried:
            self._tried[key, code, checked] = self._trials.trial(
                (self.number, list(candidates.kernels).index(key)),
                {self.number: candidate.data},
                rounding=bool(candidate.rounds & reached),
                timed=self._min_gain > 0,
                derived=True,
                checked=checked,
            )
        return Attempt(plan, candidate, self._tried[key, code, checked])

    def _tuning(self, key: Key, attempt: Attempt) -> KernelTuning:
        reached, candidate = self.candidates.reached_from(key), attempt.candidate
        seen, trial = self.candidates.seen[key], attempt.trial
        changes = (found for (owner, _), found in candidate.changes.items() if owner in reached)
        withheld = (f"`{k[0]}` {why}" for k, why in candidate.withheld.items() if k in reached)
        timing = trial.pace.timing if trial and candidate.threads & reached else None
        threads = f"timed on {timing.threads} threads" if timing else None
        notes = self._notes.get(key), threads, *withheld
        return KernelTuning(
            self.candidates.original.path,
            key[0],
            seen.calls,
            seen.seconds,
            trial.check if trial else None,
            trial.pace if trial else None,
            tuple(sorted({finding.rule for found in changes for finding in found})),
            {k[0]: words for k, words in candidate.preconditions.items() if k in reached},
            "; ".join(filter(None, notes)) or None,
            key in self._bugs,
            trial.code if trial else None,
            trial.allocations if trial else None,
        )
