"""Where values are remembered: a variable or a table, in which zero stands for "not yet known"."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.context import Context
from kfix.facts.domain.affine import Affine
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.facts.loops.motion import are_steady, has_steady_bounds
from kfix.facts.loops.nest import Nest
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import same_code, variant
from kfix.transforms.nests import (
    as_int64,
    builtin_call,
    empty_array,
    is_small_table,
    is_within_limit,
    zero_of,
)


class Memo:
    """`setup` goes before the loop."""

    def __init__(
        self, context: Context, outer: Nest, axes: Sequence[ast.For], dtype: str, pool: NamePool
    ) -> None:
        self._context, self._outer, self._dtype, self._pool = context, outer, dtype, pool
        self._axes = [self._counting(axis) for axis in axes]
        self.setup: list[ast.stmt] = []

    def remembering(self, name: str, work: Sequence[ast.stmt]) -> list[ast.stmt]:
        """`work` assigns to `name`."""
        zero = zero_of(self._context, self._dtype)
        is_unknown = ast.Compare(build.name(name), [ast.Eq()], [build.number(0)])
        if not self._axes:
            self.setup.append(build.assign(name, zero))
            return [ast.If(is_unknown, list(work), [])]
        table = self._pool.fresh(f"{name}_table")
        flag = self._allocate(table)
        entry = build.subscript(build.name(table), [build.name(a.variable) for a in self._axes])
        store: ast.stmt = build.assign(variant(entry, ctx=ast.Store()), build.name(name))
        load = build.assign(name, ast.IfExp(flag, entry, zero) if flag else entry)
        return [load, ast.If(is_unknown, [*work, ast.If(flag, [store], []) if flag else store], [])]

    def _allocate(self, table: str) -> ast.expr | None:
        """Gives the flag that the table was small enough to make, unless it surely is."""
        lengths, sizes = zip(*map(self._length, self._axes), strict=True)
        shape, flag = build.index(lengths), None
        if not (all(sizes) and is_small_table(self._outer.state, sizes)):
            flag = build.name(self._pool.fresh("is_tabulated", f"has_{table}"))
            self.setup.append(build.assign(flag.id, is_within_limit(lengths)))
            shape = ast.IfExp(flag, shape, build.index([build.number(0)] * len(lengths)))
        self.setup.append(
            build.assign(table, empty_array(self._context, shape, self._dtype, "zeros"))
        )
        return flag

    def _counting(self, loop: ast.For) -> LoopBody:
        axis = counting_loop(self._context.facts, loop)
        if not axis or axis.variable in axis.reassigned:
            raise Refusal("it depends on a loop that does not count in steps of 1")
        return axis

    def _length(self, axis: LoopBody) -> tuple[ast.expr, Affine | None]:
        context, iterations = self._context, self._context.facts.iterations(axis.loop)
        assert iterations
        start, stop = iterations.start, iterations.stop
        if start and axis.state.is_nonnegative(start) and are_steady(axis.bounds[1:], self._outer):
            length = as_int64(context, axis.bounds[1])
            if not (stop and self._outer.state.is_nonnegative(stop)):
                length = builtin_call(context, "max", length, build.number(0))
            return length, stop
        if not (_is_centred(axis) and has_steady_bounds(axis, self._outer)):
            raise Refusal(f"the range of `{axis.variable}` may vary, or be negative")
        size = stop - start if start and stop else None
        if size and size.constant and size.constant > 0:
            return build.number(size.constant), size
        return self._named(builtin_call(context, "len", axis.loop.iter), axis), None

    def _named(self, length: ast.expr, axis: LoopBody) -> ast.expr:
        for earlier in self.setup:
            if isinstance(earlier, ast.Assign) and same_code(earlier.value, length):
                return variant(earlier.targets[0], ctx=ast.Load())
        name = self._pool.fresh(f"n_{axis.variable}")
        self.setup.append(build.assign(name, length))
        return build.name(name)


def _is_centred(axis: LoopBody) -> bool:
    """As `range(-r, r + 1)` is. Its negative half then counts from the table's end."""
    match axis.bounds:
        case ast.UnaryOp(ast.USub(), ast.Constant(int())), ast.Constant(int(stop)):
            return stop >= 0
        case ast.UnaryOp(ast.USub(), reach), ast.BinOp(left, ast.Add(), ast.Constant(1)):
            return same_code(reach, left)
    return False
