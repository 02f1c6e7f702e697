"""Whether a change to array code is worth its lines, where nothing will time it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Hashable, Mapping, Set
from functools import cached_property

from kfix.facts.domain.values import Array
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.frequency import is_rare, repeating_loops, runs_often
from kfix.facts.uses.array_work import is_opaque, passes, stores_array
from kfix.lowering.space import SHORT, is_short
from kfix.rule import Change, Refusal
from kfix.syntax.tree import LOOPS, anchor, origin, own_nodes, tags, walk_statements

_RARE = "its branch is rarely taken"
_SET_UP = "it is set-up code, and the kernel's loops do more work"
_NEIGHBOURS = "it runs once, and as much array code would stay beside it"
_OWN_CALL = "the library call in it would stay, and costs as much as the rest"


class Payoff:
    """Judges each change as it is offered, and all of them once no other follows."""

    def __init__(self) -> None:
        self._declined: dict[Hashable, str] = {}
        self._set_up: set[Hashable] = set()  # changed only for the sake of compile time
        self._once: dict[Hashable, int] = {}  # changed places, and the passes that they made
        self._with_calls: dict[Hashable, int] = {}

    @property
    def waits(self) -> bool:
        """Whether a change so far may yet be declined."""
        return bool(self._set_up or self._once or self._with_calls)

    def against(self, costs: Costs, statement: ast.stmt, change: Change) -> Refusal | None:
        if not costs.is_optional(statement, change):
            return None
        reason = self._declined.get(anchor(statement))
        if is_rare(costs.facts, statement):
            reason = _RARE
        elif costs.is_set_up(statement) and not costs.is_among_last_stores(statement):
            reason = _SET_UP
        return Refusal(f"{reason}; `kfix tune` may still try it") if reason else None

    def note(self, costs: Costs, statement: ast.stmt, change: Change) -> None:
        """Of a change that is about to be made."""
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

    def declines_more(self, facts: KernelFacts, changed: Set[Hashable]) -> bool:
        """At a fixed point. If so, the search must start again."""
        if not self.waits:
            return False
        statements = Costs(facts).statements
        left = _passes_at(facts, statements)
        found = {p: _OWN_CALL for p, n in self._with_calls.items() if _is_minor({p: n}, left)}
        if _is_minor(self._once, left):
            found |= dict.fromkeys(self._once, _NEIGHBOURS)
        if any(stores_array(facts, statement) for statement in statements):
            found |= dict.fromkeys(self._set_up, _SET_UP)
        is_new = not changed.isdisjoint(found.keys() - self._declined.keys())
        self._declined |= found
        self._set_up, self._once, self._with_calls = set(), {}, {}
        return is_new


def _passes_at(facts: KernelFacts, statements: list[ast.stmt]) -> Counter[Hashable]:
    return Counter(anchor(each) for each in statements for _ in passes(facts, each))


def _is_minor(before: Mapping[Hashable, int], left: Mapping[Hashable, int]) -> bool:
    staying = sum(left[place] for place in before)
    return staying > 0 and 2 * staying >= sum(before.values())


class Costs:
    """Of one version of a kernel. A statement's depth counts its loops and its arrays' axes."""

    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts

    @cached_property
    def statements(self) -> list[ast.stmt]:
        return list(filter(self.facts.is_reached, walk_statements(self.facts.function.body)))

    @cached_property
    def cold(self) -> list[ast.stmt]:
        """Those that run once, and are no less work than the loops."""
        facts = self.facts
        once = (s for s in self.statements if not (runs_often(facts, s) or is_rare(facts, s)))
        return [s for s in once if passes(facts, s) and not self.is_set_up(s)]

    def is_optional(self, statement: ast.stmt, change: Change) -> bool:
        """Whether it starts on array code that no other change, and no hotter line, waits for."""
        facts = self.facts
        if isinstance(statement, LOOPS) or tags(statement) or change.decorators:
            return False
        effects = [facts.effects(n) for n in own_nodes(statement) if isinstance(n, ast.expr)]
        if not (any(each.allocations for each in effects) or stores_array(facts, statement)):
            return False
        if any(map(is_placeholder, own_nodes(statement))):
            return False
        others = (s for s, new in change.edits.items() if s is not statement and s not in new)
        return not any(isinstance(s, LOOPS) or runs_often(facts, s) for s in others)

    def is_set_up(self, statement: ast.stmt) -> bool:
        return not runs_often(self.facts, statement) and self._depth(statement) < self._deepest

    def is_among_last_stores(self, statement: ast.stmt) -> bool:
        """A kernel with no store to a slice compiles seconds sooner."""
        stores = [each for each in self.statements if stores_array(self.facts, each)]
        return statement in stores and all(map(self.is_set_up, stores))

    @cached_property
    def _deepest(self) -> int:
        often = (s for s in self.statements if runs_often(self.facts, s) and self._loops(s))
        return max(map(self._depth, often), default=0)

    def _depth(self, statement: ast.stmt) -> int:
        arrays = map(self.facts.value, passes(self.facts, statement))
        ranks = (sum(not is_short([n]) for n in a.shape) for a in arrays if isinstance(a, Array))
        return self._loops(statement) + max(ranks, default=0)

    def _loops(self, statement: ast.stmt) -> int:
        """The author's own, so that no change makes set-up code of its neighbours."""
        written = filter(origin, repeating_loops(self.facts, statement))
        counts = (getattr(self.facts.iterations(loop), "count", None) for loop in written)
        return sum(count is None or count > SHORT for count in counts)
