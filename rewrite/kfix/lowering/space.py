"""The elements that a statement goes over, as loops or written out one by one."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import prod

from kfix.facts.affine import ONE, ZERO, Affine, fixed
from kfix.facts.indexing import Run, unclamped
from kfix.lowering.operands import Operand
from kfix.lowering.reader import Reader
from kfix.lowering.terms import ListedTerm, Position, Term, ViewTerm
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import NamePool

SHORT = 4  # elements that still read well written out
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


def lists_items(term: Term) -> bool:
    return any(isinstance(part, ListedTerm) and part.items[1:] for part in term.walk())


def listed_operands(term: Term) -> list[Operand]:
    """The items of `np.array([...])` that one element each will use."""
    lists = (
        t
        for t in term.walk()
        if isinstance(t, ListedTerm) and t.items[1:] and t.shape == term.shape
    )
    return [item.operand for listed in lists for item in listed.items]


def is_uniform(term: Term) -> bool:
    return not views_in(term) and not lists_items(term)


class Loops:
    """Loops over the elements of `leader`, in its own indices where the others can follow.

    An index with a run-time offset keeps Numba's test for negative indices, which stops LLVM from
    vectorising. Such a slice becomes a view, made before the loop and indexed from 0.
    """

    def __init__(self, reader: Reader, leader: ViewTerm, others: Iterable[ViewTerm]) -> None:
        self._reader, self._leader = reader, leader
        others = list(others)
        spell = reader.writer.speller.spell
        if not all(spell(_stop(run)) for run in leader.runs) or not self._can_lead(others):
            leader.operand.must_bind = (
                isinstance(leader.operand.node, ast.Subscript) or leader.operand.must_bind
            )
        for view in others:
            view.operand.must_bind |= not self._follows(view)

    def _can_lead(self, others: list[ViewTerm]) -> bool:
        starts = [_origin(run) for run in self._leader.runs]
        if all(start.constant is not None for start in starts):
            return True
        counted = all(s.kind == "counter" and f > 0 for start in starts for s, f in start.terms)
        return counted and all(map(self._follows, others))

    def _follows(self, view: ViewTerm) -> bool:
        pairs = zip(reversed(view.runs), reversed(self._leader.runs), strict=False)
        return all(
            own.length == ONE
            or (own.start - _origin(led)).constant is not None
            or (own.step == -1 and not _origin(led).terms)
            for own, led in pairs
        )

    def around(
        self, names: NamePool, body: Callable[[list[Position]], list[ast.stmt]]
    ) -> list[ast.stmt]:
        """Call this once the operands have their names."""
        context, runs = self._reader.context, self._leader.runs
        if (function := context.builtin("range")) is None:
            raise Refusal("`range` does not mean the builtin here")
        wishes = _COUNTERS[min(len(runs), 2)]
        counters = [context.counter(names, self._reader.statement, wishes) for _ in runs]
        block = body(
            [Position(n, _origin(run) * -1) for n, run in zip(counters, runs, strict=True)]
        )
        for axis in reversed(range(len(runs))):
            block = [
                build.for_loop(counters[axis], build.call(function, *self._bounds(axis)), block)
            ]
        return block

    def _bounds(self, axis: int) -> list[ast.expr]:
        run, operand = self._leader.runs[axis], self._leader.operand
        spell = self._reader.writer.speller.spell
        start, stop = spell(_origin(run)), spell(_stop(run))
        whole = operand.name or getattr(operand.node, "id", None)
        if whole and (stop is None or (run.length.terms and not isinstance(stop, ast.Name))):
            stop = build.extent(build.name(whole), axis)
        assert start and stop
        return [stop] if _origin(run) == ZERO else [start, stop]


def _origin(run: Run) -> Affine:
    """The loop variable's first value."""
    return run.start if run.step == 1 else ZERO


def _stop(run: Run) -> Affine:
    return _origin(run) + unclamped(run.length)
