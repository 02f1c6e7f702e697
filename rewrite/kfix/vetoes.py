"""Reasons to leave a whole kernel alone: Numba's own treatment of it could change with any edit."""

from __future__ import annotations

import ast
from functools import cached_property

from kfix.context import Context
from kfix.facts.dead_code import causes_of_sweep, telling_dead_code
from kfix.facts.forwarding import unrounded_value
from kfix.facts.kernel_facts import KernelFacts
from kfix.facts.reordering import movable_draw, overlapping_store
from kfix.lowering import needs
from kfix.rule import Change, Refusal
from kfix.syntax.tree import anchor, blocks


class Vetoes:
    """They are worked out only once a rule has proposed a change."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts

    def against(self, change: Change, context: Context) -> Refusal | None:
        facts = self._facts
        if refusal := self._other_context:
            return refusal
        if not facts.may_be_parallel:
            return self._dead_code
        # With one parallel loop fewer, Numba may fuse none, whatever kfix knows of the others.
        removes_loop = any(
            facts.is_spread_over_threads(s) and not blocks(s) and facts.effects(s).array_steps
            for s in change.edits
        )
        return (
            self._dead_code
            or self._rounding(context, removes_loop)
            or self._order(context, removes_loop)
        )

    @cached_property
    def _other_context(self) -> Refusal | None:
        program = self._facts.program
        contexts = program.contexts(self._facts.kernel)
        for caller in contexts.inlined_into:
            if program.contexts(caller).options.may_be_on("parallel"):
                return Refusal(
                    f"Numba inlines it into `{caller.name}`, where `parallel=True` applies to it"
                )
        if on_device := contexts.cuda_caller:
            return Refusal(f"it is also compiled for CUDA, by way of `{on_device.name}`")
        return None

    @cached_property
    def _dead_code(self) -> Refusal | None:
        facts = self._facts
        if not (statement := telling_dead_code(facts) if causes_of_sweep(facts) else None):
            return None
        return Refusal(
            f"line {self._line(statement)} seems unused but may raise or draw a number, "
            "so Numba may skip it or not"
        )

    def _order(self, context: Context, removes_loop: bool) -> Refusal | None:
        facts = self._facts
        if draw := movable_draw(facts, with_scalars=removes_loop):
            return Refusal(
                f"`parallel=True` may draw the numbers of line {self._line(draw)} in another order"
            )
        if overlapping := overlapping_store(facts):
            store, written, view = overlapping
            return Refusal(
                f"`parallel=True` may fuse line {self._line(store)} with code that overlaps it",
                needs.separation(context, written.memory, view.memory),
            )
        return None

    def _rounding(self, context: Context, removes_loop: bool) -> Refusal | None:
        facts = self._facts
        if not (found := unrounded_value(facts, with_unknown_ranks=removes_loop)):
            return None
        open_types = [dtype.token for dtype in found.operands if not dtype.only]
        return Refusal(
            f"line {self._line(found.statement)} may compute in a wider type than it stores, "
            "and `parallel=True` may skip that rounding or not",
            needs.dtype(context, facts.state(found.statement), open_types),
        )

    def _line(self, statement: ast.stmt) -> int:
        return getattr(anchor(statement), "lineno", self._facts.function.lineno)


def dead_code_left(facts: KernelFacts, swept_by: frozenset[str]) -> str | None:
    """After a step, given the causes of a sweep before it. Loads count if it may have ended one."""
    causes = causes_of_sweep(facts)
    if (swept_by or causes) and telling_dead_code(facts, with_loads=not swept_by <= causes):
        return "it would leave unused code that may raise or draw a number"
    return None
