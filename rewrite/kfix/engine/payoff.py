"""Whether a change to array code is worth its lines, where nothing will time it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from kfix.engine.costs import Costs
from kfix.engine.hunks import hunks_of, idle, save_too_little, too_long
from kfix.engine.steps import Step
from kfix.engine.work import Work
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.frequency import is_rare, runs_often
from kfix.facts.uses.array_work import is_opaque, passes, stores_array
from kfix.rule import Change, Refusal
from kfix.syntax.tree import anchor

_RARE = "its branch is rarely taken"
_SET_UP = "it is set-up code, and the kernel's loops do more work"
_DWARFED = "other lines of its loop do far more work"
_NEIGHBOURS = "it runs once, and as much array code would stay beside it"
_OWN_CALL = "the library call in it would stay, and costs as much as the rest"
_SMALL = "it would save little of the kernel's work"


class Payoff:
    """Judges each change as it is offered, and all of them once no other follows."""

    def __init__(self) -> None:
        self._declined: dict[Hashable, str] = {}
        self._set_up: set[Hashable] = set()  # changed only for the sake of compile time
        self._once: dict[Hashable, int] = {}  # changed places, and the passes that they made
        self._with_calls: dict[Hashable, int] = {}
        self._before: Work | None = None
        self._stores: set[Hashable] = set()
        self._small: set[Hashable] = set()

    @property
    def waits(self) -> bool:
        """Whether a change so far may yet be declined."""
        return bool(self._set_up or self._once or self._with_calls)

    def against(self, costs: Costs, statement: ast.stmt, change: Change) -> Refusal | None:
        if anchor(statement) in self._small:
            return _refusal(_SMALL)
        if not costs.is_optional(statement, change):
            return None
        reason = self._declined.get(anchor(statement))
        if is_rare(costs.facts, statement):
            reason = _RARE
        elif costs.is_set_up(statement) and not costs.is_among_last_stores(statement):
            reason = _SET_UP
        elif costs.is_dwarfed(statement) and not stores_array(costs.facts, statement):
            reason = _DWARFED
        return _refusal(reason) if reason else None

    def note(self, costs: Costs, statement: ast.stmt, change: Change) -> None:
        """Of a change that is about to be made."""
        if self._before is None:
            self._before, self._stores = costs.work.settled(), set(map(anchor, costs.stores))
        if not costs.is_optional(statement, change):
            return
        facts, place = costs.facts, anchor(statement)
        made = passes(facts, statement)
        if costs.is_set_up(statement):
            self._set_up.add(place)
        elif not runs_often(facts, statement):
            # Later steps may carry the change on to any of them.
            self._once = self._once or _passes_at(facts, costs.cold)
        elif any(is_opaque(facts, node) for node in made):
            self._with_calls.setdefault(place, len(made))

    def declines_more(self, facts: KernelFacts, steps: Sequence[Step], is_whole: bool) -> bool:
        """At a fixed point. If so, the search must start again.

        The steps' share of the work counts only if the search `is_whole`, and no hint's trial.
        """
        costs = Costs(facts)
        if self._has_costly_neighbours(costs, {step.place for step in steps}):
            return True
        if not (is_whole and steps and self._before):
            return False
        hunks = list(hunks_of(steps, self._before, costs.work))
        compiles_sooner = costs.compiles_in_each_run and not costs.stores
        spared = self._stores if compiles_sooner else set()
        if not save_too_little(hunks):
            hunks = too_long(hunks) or ([] if self._small else idle(hunks))
        hunks = [hunk for hunk in hunks if spared.isdisjoint(hunk.edited)]
        self._small.update(*(hunk.places for hunk in hunks))
        return bool(hunks)

    def _has_costly_neighbours(self, costs: Costs, changed: set[Hashable]) -> bool:
        if not self.waits:
            return False
        left = _passes_at(costs.facts, costs.statements)
        found = {p: _OWN_CALL for p, n in self._with_calls.items() if _is_minor({p: n}, left)}
        if _is_minor(self._once, left):
            found |= dict.fromkeys(self._once, _NEIGHBOURS)
        if costs.stores:
            found |= dict.fromkeys(self._set_up, _SET_UP)
        is_new = not changed.isdisjoint(found.keys() - self._declined.keys())
        self._declined |= found
        self._set_up, self._once, self._with_calls = set(), {}, {}
        return is_new


def _refusal(reason: str) -> Refusal:
    return Refusal(f"{reason}; `kfix tune` may still try it")


def _passes_at(facts: KernelFacts, statements: list[ast.stmt]) -> Counter[Hashable]:
    return Counter(anchor(each) for each in statements for _ in passes(facts, each))


def _is_minor(before: Mapping[Hashable, int], left: Mapping[Hashable, int]) -> bool:
    staying = sum(left[place] for place in before)
    return staying > 0 and 2 * staying >= sum(before.values())
