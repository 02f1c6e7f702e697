"""Loops over the elements of an array statement, in a form that LLVM vectorises."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from kfix.facts.domain.affine import ONE, ZERO, Affine
from kfix.facts.domain.indexing import Run, unclamped
from kfix.facts.loops.strides import PLAIN_STARTS
from kfix.lowering.space import TOO_SHORT_TO_VECTORISE, is_short
from kfix.lowering.terms import Position, ViewTerm, Writer
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import NamePool, descriptions
from kfix.syntax.tree import bound_names, mark_element_loop, names_in, substitute, variant, walk

_COUNTERS = {1: "kjim", 2: "ijkm"}


class Loops:
    """Loops over `shape`, in the indices of the `leader` where that does no harm.

    Numba tests every index for being negative, and LLVM vectorises only if it can drop the test.
    It can for a sum of loop variables that count from 0 or 1. So the innermost loop starts there,
    and a slice whose offset is no constant becomes a view, made before the loop.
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
        for view in (*views, *filter(None, [leader])):
            view.operand.must_bind |= not all(map(_has_plain_start, view.runs))
        if self._leader and (
            self._leader.base or isinstance(self._leader.operand.node, ast.Subscript)
        ):
            stops = (start + unclamped(n) for start, n in zip(self._origins, shape, strict=True))
            self._leader.operand.must_bind |= not all(map(writer.writer.to_code, stops))

    @property
    def _origins(self) -> list[Affine]:
        """The first value of each loop variable."""
        runs = self._leader.runs if self._leader else [Run(ZERO, 1, n) for n in self._shape]
        *outer, last = (run.start if run.step == 1 else ZERO for run in runs)
        is_strided = bool(self._leader and self._leader.is_column)
        return [*outer, last if is_strided or last.constant in PLAIN_STARTS else ZERO]

    def around(
        self, body: Callable[[list[Position]], list[ast.stmt]], backwards: bool = False
    ) -> list[ast.stmt]:
        """Call this once the operands have their names."""
        writer, shape = self._writer, self._shape
        if (function := writer.context.builtin("range")) is None:
            raise Refusal("`range` does not mean the builtin here")
        axes = [axis for axis, length in enumerate(shape) if length != ONE] or [0]
        preferred = _COUNTERS[min(len(axes), 2)]
        counters = {
            axis: writer.context.counter(writer.names, writer.statement, preferred) for axis in axes
        }
        at = [
            Position(counters[n], start * -1) if n in counters else Position(None)
            for n, start in enumerate(self._origins)
        ]
        block = writer.block(lambda: body(at))
        for axis in reversed(axes):
            bounds = self._bounds_backwards(axis) if backwards else self.bounds(axis)
            loop = build.for_loop(counters[axis], build.call(function, *bounds), block)
            mark_element_loop(loop)
            is_inner = len(axes) > 1 and axis == axes[-1]
            is_long = not is_short([shape[axis]], TOO_SHORT_TO_VECTORISE)
            block = _with_loads_hoisted(loop, writer.names) if is_inner and is_long else [loop]
        for counter in counters.values():
            writer.names.release(counter)
        return block

    def length(self, axis: int) -> ast.expr:
        """How many iterations there are along an axis."""
        operand = self._leader.operand if self._leader else None
        code = self._writer.writer.to_code(self._shape[axis])
        whole = operand and (operand.name or getattr(operand.node, "id", None))
        if whole and (code is None or (self._shape[axis].terms and not isinstance(code, ast.Name))):
            return build.extent(build.name(whole), axis)
        if code is None and (larger := self._writer.context.builtin("max")):
            count = self._writer.writer.to_code(unclamped(self._shape[axis]))
            code = count and build.call(larger, ast.Constant(0), count)
        if code is None:
            raise Refusal("its length cannot be written with the variables at hand")
        return code

    def bounds(self, axis: int) -> list[ast.expr]:
        origin, length = self._origins[axis], self._shape[axis]
        start, stop = map(self._writer.writer.to_code, (origin, origin + unclamped(length)))
        if origin == ZERO:
            is_bound = bool(self._leader and self._leader.operand.name)
            return [
                stop if stop and unclamped(length) != length and not is_bound else self.length(axis)
            ]
        assert start and stop
        return [start, stop]

    def _bounds_backwards(self, axis: int) -> list[ast.expr]:
        before = self._origins[axis] - 1
        start, stop = map(
            self._writer.writer.to_code, (before + unclamped(self._shape[axis]), before)
        )
        assert stop
        start = start or ast.BinOp(self.bounds(axis)[-1], ast.Sub(), build.number(1))
        return [start, stop, build.number(-1)]


def _has_plain_start(run: Run) -> bool:
    return run.step == -1 or all(
        s.kind == "counter" and factor > 0 for s, factor in run.start.terms
    )


def _with_loads_hoisted(loop: ast.For, names: NamePool) -> list[ast.stmt]:
    """LLVM cannot see that a store leaves a broadcast element alone; the overlap check has."""
    changing = bound_names(loop)
    stores = any(isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store) for n in walk(loop))
    hoisted: dict[str, ast.Assign] = {}

    def replacement(node: ast.AST) -> ast.AST | None:
        if not (stores and isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)):
            return None
        if names_in(node) & changing or any(isinstance(n, ast.Slice) for n in walk(node)):
            return None
        if ast.dump(node) not in hoisted:
            name = names.fresh(*descriptions(node), f"{node.value.id}_item")
            hoisted[ast.dump(node)] = build.assign(name, node)
        return variant(hoisted[ast.dump(node)].targets[0], ctx=ast.Load())

    body = [substitute(statement, replacement) for statement in loop.body]
    return [*hoisted.values(), variant(loop, body=body)]
