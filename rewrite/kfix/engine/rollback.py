"""The way back from steps that turn out badly.

An enabling step, such as inlining, gains nothing by itself. It is kept only if later steps remove
the allocations or the placeholders that it brought, or change the code that it respelt.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass

from kfix.conditions.condition import AllOf
from kfix.engine.steps import Declined, Outcome, Step, apply_step
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Change, IllTyped, Refusal
from kfix.syntax.tree import (
    LOOPS,
    anchor,
    blocks,
    clone,
    tags,
    walk,
    walk_statements,
)

_UNPROFITABLE = "no allocation would go, since what uses the array stays"
_UNFOLLOWED = "no other rule would gain by it"


@dataclass
class _Checkpoint:
    """The kernel just before an enabling step."""

    function: ast.FunctionDef
    steps: int
    cost_to_beat: int | None = None  # of the statements that the step brought in, if any


class History:
    def __init__(self, start: ast.FunctionDef) -> None:
        self._start, self.outcome = start, Outcome(clone(start))
        self._checkpoints: dict[Hashable, _Checkpoint] = {}

    @property
    def is_final(self) -> bool:
        """Whether no step so far waits for others to make it profitable."""
        return not self._checkpoints

    def take(self, facts: KernelFacts, step: Step) -> None:
        outcome = self.outcome
        if _is_enabling(step.change) and step.key not in self._checkpoints:
            point = _Checkpoint(clone(outcome.function), len(outcome.steps))
            if step.change.brought_in and step.change.must_beat_original:
                point.cost_to_beat = _cost(facts, [*step.change.edits, *step.change.answers_for])
            self._checkpoints[step.key] = point
        apply_step(facts, step)
        outcome.steps.append(step)

    def note_cost(self, facts: KernelFacts) -> None:
        """Of the last step, given the facts after it."""
        last = self.outcome.steps[-1]
        if last.change.brought_in and self._checkpoints[last.key].cost_to_beat is None:
            self._checkpoints[last.key].cost_to_beat = _cost_to_beat(facts, last)

    def ban_last_step(self, refusal: Refusal) -> None:
        """Start again without it."""
        self.outcome.banned[self.outcome.steps[-1].key] = refusal
        self.start_again()

    def start_again(self) -> None:
        banned = self.outcome.banned
        self.outcome, self._checkpoints = Outcome(clone(self._start), banned=banned), {}

    def take_back_unprofitable(self, facts: KernelFacts) -> bool:
        """At a fixed point: ban such steps and go back to the first. False if there is none."""
        outcome = self.outcome
        if not (keys := self._unprofitable(facts)):
            return False
        changes: dict[Hashable, Step] = {step.key: step for step in outcome.steps}
        outcome.banned |= {key: _why_taken_back(changes[key], outcome.declined) for key in keys}
        first = min((self._checkpoints[key] for key in keys), key=lambda point: point.steps)
        outcome.function = first.function
        del outcome.steps[first.steps :]
        kept = {step.key for step in outcome.steps}
        self._checkpoints = {key: c for key, c in self._checkpoints.items() if key in kept}
        return True

    def _unprofitable(self, facts: KernelFacts) -> set[Hashable]:
        """Left-over placeholders come first: what they stand for has not really gone."""
        placeholders = filter(is_placeholder, walk(facts.function))
        if (
            left_over := {key for node in placeholders for key in tags(node)}
            & self._checkpoints.keys()
        ):
            return left_over
        points = self._checkpoints.items()
        costs = {key: c.cost_to_beat for key, c in points if c.cost_to_beat is not None}
        if as_costly := {k for k, cost in costs.items() if _brought_in_cost(facts, k) >= cost}:
            return as_costly
        if unfollowed := _unfollowed(self.outcome.steps):
            return unfollowed
        # Numba drops unused code while it inlines a closure; with the closure gone, it would not.
        is_revived = any(isinstance(each.refusal, IllTyped) for each in self.outcome.declined)
        return set(costs) if is_revived else set()


def _why_taken_back(step: Step, declined: list[Declined]) -> Refusal:
    """A respelling passes on what the rules that could have followed it would need."""
    if not step.change.prepares:
        return Refusal(step.change.if_idle or _UNPROFITABLE)
    around = (each.refusal.needs for each in declined if _holds(each.place, step.place))
    needs = tuple(filter(None, around))
    return Refusal(_UNFOLLOWED, AllOf(needs) if needs else None, needs_more=True)


def _holds(outer: ast.stmt, inner: ast.stmt) -> bool:
    return outer.lineno <= inner.lineno <= (outer.end_lineno or 0)


def _unfollowed(steps: list[Step]) -> set[Hashable]:
    def is_followed(step: Step, later: list[Step]) -> bool:
        changed = (
            place for other in later if not other.change.prepares for place in _places(other)
        )
        return any(_holds(outer, own) for outer in changed for own in _places(step))

    waiting = ((number, step) for number, step in enumerate(steps, 1) if step.change.prepares)
    return {step.key for number, step in waiting if not is_followed(step, steps[number:])}


def _places(step: Step) -> list[ast.stmt]:
    return [step.place, *filter(None, map(anchor, step.change.edits))]


def _is_enabling(change: Change) -> bool:
    if change.prepares:
        return True
    nodes = (node for new in change.edits.values() for statement in new for node in walk(statement))
    return bool(change.brought_in) or any(is_placeholder(n) and not tags(n) for n in nodes)


def _brought_in_cost(facts: KernelFacts, key: Hashable) -> int:
    return _cost(facts, [s for s in walk_statements(facts.function.body) if key in tags(s)])


def _cost(facts: KernelFacts, statements: list[ast.stmt]) -> int:
    """Allocations; under `parallel=True`, any array code, since it means something else there."""
    nodes = (
        s if not blocks(s) else getattr(s, "test", None) or getattr(s, "iter", s)
        for s in statements
    )
    effects = [facts.effects(node) for node in nodes]
    return sum(e.array_steps if facts.may_be_parallel else e.allocations for e in effects)


def _cost_to_beat(facts: KernelFacts, step: Step) -> int:
    """Copying a loop is worth it only if all of its allocations go."""
    has_loop = any(isinstance(s, LOOPS) for s in walk_statements(step.change.brought_in))
    return 1 if has_loop or facts.may_be_parallel else _brought_in_cost(facts, step.key)
