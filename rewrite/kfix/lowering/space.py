"""The elements that a statement goes over, as loops or written out one by one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from itertools import product
from math import prod

from kfix.facts.affine import ONE, ZERO, Affine, fixed
from kfix.facts.indexing import Run, unclamped
from kfix.lowering.operands import Operand
from kfix.lowering.terms import (
    ListedTerm,
    OperationTerm,
    Position,
    ScalarTerm,
    StoredTerm,
    Term,
    ViewTerm,
    Writer,
)
from kfix.rule import Refusal
from kfix.syntax import build

SHORT = 4  # elements that still read well written out
MOST_UNROLLED = 9
_TOO_SHORT_TO_VECTORISE = 8
_COUNTERS = {1: "kjilm", 2: "ijklm"}


def element_count(shape: Sequence[Affine]) -> int | None:
    lengths = [length.constant for length in shape]
    return None if None in lengths else prod(length or 0 for length in lengths)


def is_short(shape: Sequence[Affine], limit: int = SHORT) -> bool:
    return 0 < (element_count(shape) or 0) <= limit


def every_position(shape: Sequence[Affine]) -> list[list[Position]]:
    indices = product(*(range(length.offset) for length in shape))
    return [[Position(None, fixed(index)) for index in at] for at in indices]


def views_in(*terms: Term) -> list[ViewTerm]:
    return [part for term in terms for part in term.walk() if isinstance(part, ViewTerm)]


def is_worth_hoisting(operand: Operand, shape: Sequence[Affine]) -> bool:
    """A load in a long loop is repeated after every store that might have changed it."""
    effects = operand.effects
    return effects.costly or (bool(effects.reads) and not is_short(shape, _TOO_SHORT_TO_VECTORISE))


def listed_operands(term: Term) -> list[Operand]:
    """The items of `np.array([...])` that one element each will use."""
    if isinstance(term, ListedTerm):
        return [item.operand for item in term.items] if term.items[1:] else []
    parts = term.parts if isinstance(term, (OperationTerm, StoredTerm)) else ()
    return [item for part in parts if part.shape == term.shape for item in listed_operands(part)]


def is_uniform(term: Term) -> bool:
    plain = (ScalarTerm, ListedTerm, StoredTerm, OperationTerm)
    return not term.must_unroll and all(isinstance(part, plain) for part in term.walk())


class Loops:
    """Loops over `shape`, in the indices of the `leader` where the other views can follow.

    An index with a run-time offset keeps Numba's test for negative indices, which stops LLVM from
    vectorising. Such a slice becomes a view, made before the loop and indexed from 0.
    """

    def __init__(
        self,
        writer: Writer,
        shape: Sequence[Affine],
        views: Sequence[ViewTerm],
        leader: ViewTerm | None = None,
    ) -> None:
        whole = (view for view in views if view.is_in_step and view.shape == tuple(shape))
        self._writer, self._shape, self._leader = writer, shape, leader or next(whole, None)
        others = [view for view in views if view is not self._leader]
        if self._leader and (
            self._leader.base or isinstance(self._leader.operand.node, ast.Subscript)
        ):
            can_spell = all(writer.speller.spell(_stop(run)) for run in self._runs)
            self._leader.operand.must_bind |= not (can_spell and self._can_lead(others))
        for view in others:
            view.operand.must_bind |= not self._follows(view)

    @property
    def _runs(self) -> list[Run]:
        return self._leader.runs if self._leader else [Run(ZERO, 1, n) for n in self._shape]

    def _can_lead(self, others: list[ViewTerm]) -> bool:
        starts = [_origin(run) for run in self._runs]
        if all(start.constant is not None for start in starts):
            return True
        counted = all(s.kind == "counter" and f > 0 for start in starts for s, f in start.terms)
        return counted and all(view.is_in_step and self._follows(view) for view in others)

    def _follows(self, view: ViewTerm) -> bool:
        if not view.is_in_step:
            return all(not run.start.terms for run in view.runs)
        return all(
            own.length == ONE
            or not (own.start - _origin(led)).terms
            or (own.step == -1 and not _origin(led).terms)
            for own, led in zip(reversed(view.runs), reversed(self._runs), strict=False)
        )

    def around(self, body: Callable[[list[Position]], list[ast.stmt]]) -> list[ast.stmt]:
        """Call this once the operands have their names."""
        writer, runs = self._writer, self._runs
        if (function := writer.context.builtin("range")) is None:
            raise Refusal("`range` does not mean the builtin here")
        wishes = _COUNTERS[min(len(runs), 2)]
        counters = [writer.context.counter(writer.names, writer.statement, wishes) for _ in runs]
        at = [Position(n, _origin(run) * -1) for n, run in zip(counters, runs, strict=True)]
        block = writer.block(lambda: body(at))
        for axis in reversed(range(len(runs))):
            block = [
                build.for_loop(counters[axis], build.call(function, *self._bounds(axis)), block)
            ]
        for counter in counters:
            writer.names.release(counter)
        return block

    def length(self, axis: int) -> ast.expr:
        """How many turns there are along an axis."""
        operand = self._leader.operand if self._leader else None
        code = self._writer.speller.spell(self._shape[axis])
        whole = operand and (operand.name or getattr(operand.node, "id", None))
        if whole and (code is None or (self._shape[axis].terms and not isinstance(code, ast.Name))):
            return build.extent(build.name(whole), axis)
        if code is None:
            raise Refusal("its length cannot be written with the variables at hand")
        return code

    def _bounds(self, axis: int) -> list[ast.expr]:
        run, spell = self._runs[axis], self._writer.speller.spell
        start, stop = spell(_origin(run)), spell(_stop(run))
        if _origin(run) == ZERO:
            is_clamped = unclamped(run.length) != run.length
            return [stop if stop and is_clamped else self.length(axis)]
        assert start and stop
        return [start, stop]


def _origin(run: Run) -> Affine:
    """The loop variable's first value."""
    return run.start if run.step == 1 else ZERO


def _stop(run: Run) -> Affine:
    return _origin(run) + unclamped(run.length)
