"""Which statements of a kernel carry its work, as far as the source tells."""

from __future__ import annotations

import ast
from functools import cached_property

from kfix.engine.work import Work
from kfix.facts.domain.values import Array, Callee
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.frequency import is_rare, repeating_loops, runs_often
from kfix.facts.uses.array_work import passes, stores_array
from kfix.lowering.space import SHORT, is_short
from kfix.rule import Change
from kfix.syntax.tree import LOOPS, origin, own_nodes, tags, walk, walk_statements

WORTH_A_HINT = 0.3  # of a kernel's work


class Costs:
    """Of one version of a kernel. A statement's depth counts its loops and its arrays' axes."""

    def __init__(self, facts: KernelFacts) -> None:
        self.facts, self.work = facts, Work(facts)
        self._weights: dict[ast.stmt, int] = {}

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

    def is_dwarfed(self, statement: ast.stmt) -> bool:
        """Whether the loop around it has deeper work beside it. A loop counts as its body does."""
        loops = self.facts.loops_around(statement)
        return bool(loops) and self._weight(statement) < self._weight(loops[0])

    def is_minor(self, change: Change) -> bool:
        """Whether the statements that it replaces do too little of the work to be worth a hint."""
        replaced = [old for old, new in change.edits.items() if old not in new]
        return bool(replaced) and self.work.share(replaced) < WORTH_A_HINT

    def _weight(self, statement: ast.stmt) -> int:
        """Its depth, where an allocation or a store to a slice costs as much as a short loop."""
        facts = self.facts
        if statement in self._weights:
            return self._weights[statement]
        if isinstance(statement, LOOPS):
            inner = (s for s in walk_statements(statement.body) if facts.is_reached(s))
            weights = [self._weight(each) for each in inner if runs_often(facts, each)]
        else:
            own = [node for node in own_nodes(statement) if isinstance(node, ast.expr)]
            allocates = any(facts.effects(node).allocations for node in own)
            overhead = allocates or stores_array(facts, statement)
            inside = max([overhead, *(self._inside(n) for n in own if isinstance(n, ast.Call))])
            weights = [self._depth(statement), self._loops(statement) + inside]
        return self._weights.setdefault(statement, max(weights, default=0))

    def _inside(self, call: ast.Call) -> int:
        """One level for a call that has loops, or that may have them."""
        facts, function = self.facts, self.facts.value(call.func)
        if isinstance(function, Callee):
            program, callee = facts.program, function.kernel
            reached = program.reached_from(callee) if program.owns(callee) else {callee}
            return any(isinstance(node, LOOPS) for each in reached for node in walk(each.node))
        return facts.effects(call).ordered and bool(facts.effects(call).writes)

    def is_among_last_stores(self, statement: ast.stmt) -> bool:
        stores = self.stores
        return (
            self.compiles_in_each_run and statement in stores and all(map(self.is_set_up, stores))
        )

    @cached_property
    def stores(self) -> list[ast.stmt]:
        """Those to slices. A kernel with none compiles seconds sooner."""
        return [each for each in self.statements if stores_array(self.facts, each)]

    @property
    def compiles_in_each_run(self) -> bool:
        return self.facts.kernel.options.flag("cache") is not True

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
