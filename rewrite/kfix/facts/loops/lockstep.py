"""The iterations of a loop as lanes, which all go through its inner loops together.

What is the same for every lane is shared, and runs once. The rest falls into stretches, and each
stretch runs for all lanes before the next one starts.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kfix.facts.domain.affine import Affine
from kfix.facts.domain.values import Array, Scalar, items_of
from kfix.facts.loops.accesses import Access, Loop
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.dependence import Directions, Settled
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.reorderings import EARLIER, LATER, SAME, Reordering
from kfix.facts.loops.scratch import scratch_vectors
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import LOOPS, blocks, bound_names, names_in, walk_statements


@dataclass(eq=False)
class Stretch:
    statements: list[ast.stmt] = field(default_factory=list)


@dataclass(eq=False)
class Shared:
    """It has `blocks` if there are stretches within it."""

    statement: ast.stmt
    blocks: list[list[Stretch | Shared]]


Step = Stretch | Shared


class Lockstep(Reordering):
    """`wanted` are the inner loops that are to run once for all lanes, where they can.

    Each lane is to have its own copy of the `scratch` vectors.
    """

    splits_body = False  # a `continue` stays in one stretch with all that it skips
    checks_failures = True

    def __init__(self, outer: LoopBody, wanted: Collection[Loop]) -> None:
        self.outer, self._facts = outer, outer.facts
        is_serial = not (
            self._facts.may_be_parallel or self._facts.threads.may_be_parallel(outer.loop)
        )
        self.scratch = list(scratch_vectors(outer)) if is_serial else []
        users = (self._facts.statement_of(n) for each in self.scratch for n in each.elements)
        self._wanted = {*wanted, *(self._facts.loops_around(user)[0] for user in users)}
        self.varying = {outer.variable} | outer.carried | outer.read_afterwards
        known = None
        while known != self.varying:
            known = set(self.varying)
            self.steps = self._steps(outer.loop.body)

    @cached_property
    def in_order(self) -> list[Step]:
        return list(_flattened(self.steps))

    @cached_property
    def stretches(self) -> list[Stretch]:
        return [step for step in self.in_order if isinstance(step, Stretch)]

    @cached_property
    def opened(self) -> list[ast.stmt]:
        """The shared loops and branches that have stretches within them."""
        return [s.statement for s in self.in_order if isinstance(s, Shared) and s.blocks]

    def swaps(self, source: Access, sink: Access) -> Iterator[Directions]:
        if self.is_private(source):
            return
        shared = [loop for loop in source.loops_shared_with(sink)[1:] if loop in self.opened]
        for level in range(len(shared)):
            yield LATER, *[SAME] * level, EARLIER
        if self._place[source.statement] > self._place[sink.statement]:
            yield LATER, *[SAME] * len(shared)

    def is_private(self, access: Access) -> bool:
        return any(access.memory.owner is each.memory.owner is not None for each in self.scratch)

    def keeps_order_of(self, statements: Collection[ast.stmt]) -> bool:
        return any(
            isinstance(step, Stretch) and set(walk_statements(step.statements)) >= set(statements)
            for step in self.steps
        )

    def goes_ahead(self, statement: ast.stmt) -> bool:
        """Whether it is shared, and runs before something that stood above it."""
        block = self._facts.block_of(statement)
        above = (self._place[each] for each in block[: block.index(statement)])
        return self._place[statement] < max(above, default=0)

    def is_shared(self, node: ast.expr) -> bool:
        effects = self._facts.effects(node)
        is_scalar_code = not (effects.allocations or effects.array_steps)
        return is_scalar_code and self.outer.is_invariant(node, self.outer.assigned - self.varying)

    def has_settled_range(self, loop: ast.stmt) -> bool:
        """As `range(len(x[i]))` has, though its text names the lane."""
        iterations = self._facts.iterations(loop)
        if not (iterations and iterations.start and iterations.stop and iterations.step):
            return False
        assert isinstance(loop, ast.For)
        return (
            iterations.step.constant == 1
            and iterations.dtype.only == "int64"
            and not self._facts.effects(loop.iter).is_observable
            and self.are_settled((iterations.start, iterations.stop))
        )

    def are_settled(self, numbers: Sequence[Affine]) -> bool:
        return all(symbol in self._settled for number in numbers for symbol, _ in number.terms)

    @cached_property
    def _settled(self) -> Settled:
        return Settled(self._facts, self.outer.loop)

    @cached_property
    def _place(self) -> dict[ast.stmt, int]:
        places: dict[ast.stmt, int] = {}
        for number, step in enumerate(self.in_order):
            own = step.statements if isinstance(step, Stretch) else [step.statement]
            places |= dict.fromkeys(walk_statements(own), number)
        return places

    def _steps(self, block: Sequence[ast.stmt]) -> list[Step]:
        steps: list[Step] = []
        may_be_skipped = False
        for statement in block:
            may_be_skipped |= any(exits_in([statement], ast.Continue))
            last = steps[-1] if steps else None
            if not may_be_skipped and self._is_all_shared(statement):
                is_needed_later = isinstance(last, Stretch) and bound_names(statement).isdisjoint(
                    names_in(*last.statements)
                )
                steps.insert(len(steps) - is_needed_later, Shared(statement, []))
            elif not may_be_skipped and self._can_open(statement):
                steps.append(Shared(statement, list(map(self._steps, blocks(statement)))))
            else:
                self._note_varying(statement)
                if not isinstance(last, Stretch):
                    steps.append(last := Stretch())
                last.statements.append(statement)
        return steps

    def _note_varying(self, statement: ast.stmt) -> None:
        """The variable of a loop within a stretch may also be that of a shared loop."""
        for each in walk_statements([statement]):
            if not blocks(each):
                self.varying |= bound_names(each)
            elif isinstance(each, ast.For) and not self._only_counts(each):
                self.varying |= bound_names(each.target)

    def _only_counts(self, loop: ast.For) -> bool:
        """Whether the nest uses its variable for nothing but loops like it."""
        stores = (store for name in bound_names(loop.target) for store in self.outer.stores(name))
        users = map(self._facts.statement_of, stores)
        return all(isinstance(user, ast.For) and is_confined(self._facts, user) for user in users)

    def _can_open(self, statement: ast.stmt) -> bool:
        is_wanted = not self._wanted.isdisjoint(walk_statements([statement]))
        return is_wanted and (self._has_shared_header(statement) or self._is_settled(statement))

    def _is_settled(self, loop: ast.stmt) -> bool:
        return self.has_settled_range(loop) and self._is_plain_loop(loop)

    def _is_all_shared(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=targets, value=value):
                stored = [name for target in targets for name in getattr(target, "elts", [target])]
            case ast.AugAssign(target=target, value=value):
                stored = [target]
            case _:
                inner = (each for block in blocks(statement) for each in block)
                return self._has_shared_header(statement) and all(map(self._is_all_shared, inner))
        result = self._facts.value(value)
        return (
            all(isinstance(name, ast.Name) and name.id not in self.varying for name in stored)
            and all(isinstance(item, (Scalar, Array)) for item in items_of(result) or [result])
            and not self._facts.effects(statement).writes
            and not self._facts.effects(statement).array_steps
            and self.is_shared(value)
        )

    def _has_shared_header(self, statement: ast.stmt) -> bool:
        facts, outer = self._facts, self.outer
        match statement:
            case ast.If(test=test) | ast.While(test=test):
                is_same = isinstance(facts.value(test), Scalar) and self.is_shared(test)
            case ast.For(iter=source) if isinstance(items := facts.value(source), Array):
                written = (outer.state.may_overlap(items.memory, m) for m in outer.effects.writes)
                is_same = items.rank == 1 and self.is_shared(source) and not any(written)
            case ast.For(iter=source):
                is_same = bool(facts.iterations(statement)) and self.is_shared(source)
            case _:
                return False
        return is_same and (isinstance(statement, ast.If) or self._is_plain_loop(statement))

    def _is_plain_loop(self, loop: ast.stmt) -> bool:
        assert isinstance(loop, LOOPS)
        if loop.orelse or any(exits_in(loop.body, ast.Break)):
            return False
        return isinstance(loop, ast.While) or (
            isinstance(loop.target, ast.Name)
            and loop.target.id not in self.varying
            and is_confined(self._facts, loop)
        )


def _flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for block in step.blocks if isinstance(step, Shared) else ():
            yield from _flattened(block)
