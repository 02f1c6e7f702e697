"""A flat loop as one loop for each digit of its variable."""

from __future__ import annotations

import ast
from functools import reduce
from itertools import pairwise

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.motion import has_steady_bounds, means_the_same_before
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import index_items, names_in, substitute
from kfix.transforms.nests import (
    as_int64,
    builtin_call,
    int64_expression,
    nested,
    outer_counter,
)
from kfix_rules.loops.flat_loop.flat_index import UNIT, Digit, Digits, Product


class FlatNest:
    def __init__(self, context: Context, body: LoopBody, digits: Digits) -> None:
        self._context, self._body, self._digits = context, body, digits
        self._pool, places = context.names(), digits.places
        self._count = digits.total.over(places[0])
        self._lengths = [a.over(b) or UNIT for a, b in pairwise(places)]
        self._axes = [Digit(low, high) for high, low in zip([None, *places], places, strict=False)]
        self._counters = [self._counter(axis) for axis in self._axes]

    @property
    def is_ragged(self) -> bool:
        """Whether the last row may be cut short."""
        return self._count is None

    def loop(self) -> ast.For:
        body, context = self._body, self._context
        assert isinstance(body.loop.iter, ast.Call)
        first, *rest = self._whole_lengths() if self._count else self._ragged_lengths()
        ranges = [build.call(body.loop.iter.func, first)]
        ranges += [builtin_call(context, "range", length) for length in rest]
        headers, statements = list(zip(self._counters, ranges, strict=True)), self._statements()
        if body.is_parallel and not self._only_indexes(self._counters[0], statements):
            unsigned = self._pool.fresh("row", "outer")
            signed = build.call(context.library("numpy.int64"), build.name(unsigned))
            inner = [
                build.assign(self._counters[0], signed),
                nested(body.loop, headers[1:], statements),
            ]
            return nested(body.loop, [(unsigned, ranges[0])], inner)
        return nested(body.loop, headers, statements)

    def _counter(self, axis: Digit) -> str:
        own = (name for name, digit in self._digits.variables.items() if digit == axis)
        return next(own, None) or outer_counter(self._context, self._pool, self._body.loop)

    def _whole_lengths(self) -> list[ast.expr]:
        lengths, state = [self._count or UNIT, *self._lengths], self._body.state
        doubtful = [f for length in lengths for f in length.factors if not state.is_nonnegative(f)]
        if doubtful[1:]:  # with one, neither form makes an iteration
            reason = "two lengths may be negative, and their product positive"
            raise needs.not_negative(self._context, state, doubtful, reason)
        if not has_steady_bounds(self._body, self._body):
            raise Refusal("the loop changes what its range was computed from")
        return list(map(self._spelled, lengths))

    def _ragged_lengths(self) -> list[ast.expr]:
        body, (width, *others) = self._body, self._lengths
        if others or not has_steady_bounds(body, body):
            raise Refusal("the number of turns is not known to be a multiple of the divisors")
        if doubtful := [f - 1 for f in width.factors if not body.state.is_positive(f)]:
            raise needs.not_negative(self._context, body.state, doubtful, "the divisor may be 0")
        total, step = as_int64(self._context, body.bounds[1]), self._spelled(width)
        # `total + step - 1` would overflow for a divisor that stands for "no limit".
        last_row = ast.BinOp(ast.BinOp(total, ast.Sub(), ast.Constant(1)), ast.FloorDiv(), step)
        done = ast.BinOp(build.name(self._counters[0]), ast.Mult(), step)
        left = builtin_call(self._context, "min", step, ast.BinOp(total, ast.Sub(), done))
        return [ast.BinOp(last_row, ast.Add(), ast.Constant(1)), left]

    def _spelled(self, length: Product) -> ast.expr:
        written = self._digits.written.get(length)
        if written and means_the_same_before(self._body, written):
            return as_int64(self._context, written)
        parts = [int64_expression(self._context, self._body.state, f) for f in length.factors]
        if names_in(*parts) & self._body.assigned:
            raise Refusal("the loop changes a variable that holds one of its lengths")
        parts += [ast.Constant(length.scale)] * (length.scale != 1 or not parts)
        return reduce(lambda a, b: ast.BinOp(a, ast.Mult(), b), parts)

    def _value(self, digit: Digit) -> ast.expr:
        """By Horner's rule: `(i * m + j) * n + k`."""
        first = [axis.high for axis in self._axes].index(digit.high)
        last = [axis.low for axis in self._axes].index(digit.low)
        code: ast.expr = build.name(self._counters[first])
        for axis in range(first + 1, last + 1):
            scaled = ast.BinOp(code, ast.Mult(), self._spelled(self._lengths[axis - 1]))
            code = ast.BinOp(scaled, ast.Add(), build.name(self._counters[axis]))
        return code

    def _statements(self) -> list[ast.stmt]:
        digits = self._digits

        def replacement(node: ast.AST) -> ast.AST | None:
            digit = None if isinstance(node, ast.Name) else digits.found.get(node)
            return self._value(digit) if digit else None

        kept = (s for s in self._body.loop.body if s not in digits.definitions)
        statements = [substitute(statement, replacement) for statement in kept] or [ast.Pass()]
        read = names_in(*statements) - set(self._counters)
        for name, digit in digits.variables.items() if self._body.is_parallel else ():
            if digit == Digit() and name in read and not self._only_indexes(name, statements):
                raise Refusal(f"`{name}` is unsigned, and its type may matter")
        still_read = ((name, d) for name, d in digits.variables.items() if name in read)
        return [*(build.assign(name, self._value(d)) for name, d in still_read), *statements]

    def _only_indexes(self, name: str, statements: list[ast.stmt]) -> bool:
        """The variable of a `prange` loop is unsigned, which an index does not mind."""
        nodes = [node for statement in statements for node in ast.walk(statement)]
        indices = {i for n in nodes if isinstance(n, ast.Subscript) for i in index_items(n)}
        is_alone = not self.is_ragged
        return is_alone and all(n in indices for n in nodes if getattr(n, "id", None) == name)
