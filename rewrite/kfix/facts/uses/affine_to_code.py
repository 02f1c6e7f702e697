"""Writing a symbolic integer as code, in terms of the variables at hand."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import DERIVED, Affine, Symbol
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar, Unknown, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax import build


class AffineWriter:
    def __init__(
        self,
        facts: KernelFacts,
        state: State,
        favourites: Sequence[str] = (),
        other: Callable[[Symbol], ast.expr | None] | None = None,
    ) -> None:
        self._facts, self._state, self._other = facts, state, other
        readable = facts.readable(state)
        self._values = {name: readable[name] for name in favourites if name in readable} | readable

    def to_code(self, value: Affine) -> ast.expr | None:
        value = self._state.simplified(value)
        if value.constant is not None:
            return self._constant(value)
        return self._held(value) or self.sum([], value)

    def sum(self, leading: Sequence[tuple[ast.expr, int]], value: Affine) -> ast.expr | None:
        """`value` added to `leading` (signed integers with factors): `k + i - 1`."""
        value = self._state.simplified(value)
        terms = list(leading)
        for symbol, factor in sorted(value.terms, key=lambda term: term[0].kind == "gridsize"):
            if (code := self._held(symbol.value) or self._derived(symbol)) is None:
                return None
            terms.append((code, factor))
        if not leading and not value.offset and self._may_wrap(value):
            return None
        if value.offset or not terms:
            terms.append((ast.Constant(abs(value.offset)), -1 if value.offset < 0 else 1))
        positive = next((term for term in terms if term[1] > 0), None)
        if positive:
            terms.insert(0, terms.pop(terms.index(positive)))
        total = _scaled(*terms[0]) if positive else ast.UnaryOp(ast.USub(), _scaled(*terms[0]))
        for code, factor in terms[1:]:
            total = ast.BinOp(total, ast.Add() if factor > 0 else ast.Sub(), _scaled(code, factor))
        return total

    def _constant(self, value: Affine) -> ast.expr:
        label, frame = value.label, self._facts.frame
        if label and label != DERIVED:
            is_local = label in frame.local_names
            program = self._facts.program
            named = (
                self._values.get(label)
                if is_local
                else program.global_value(label, frame.scope, self._state)
            )
            if integer_of(named) == value and (is_local or self._is_bound_above(label)):
                return build.name(label)
        return (self._extent(value) if label else None) or build.number(value.offset)

    def _is_bound_above(self, name: str) -> bool:
        """A label may be a callee's variable, and a signature compiles the kernel at once."""
        facts = self._facts
        binding = facts.program.module.sole_binding(name, facts.frame.scope)
        return name in facts.flow.mentions or bool(
            binding and binding.line < facts.kernel.first_line
        )

    def _held(self, value: Affine) -> ast.expr | None:
        for name, held in self._values.items():
            if isinstance(held, Scalar) and held.integer == value:
                is_narrow = "int64" not in held.dtype.options  # and wraps, in plain Python
                return (self._extent(value) if is_narrow else None) or build.name(name)
        return self._extent(value)

    def _extent(self, value: Affine) -> ast.expr | None:
        for name, held in self._values.items():
            if isinstance(held, Array) and value in held.shape:
                return build.extent(build.name(name), held.shape.index(value))
        return self._field_extent(value)

    def _field_extent(self, value: Affine) -> ast.expr | None:
        """Only the lengths of a field that stays as it is have these symbols."""
        state = self._state
        for name, held in self._values.items():
            if isinstance(held, Unknown) and held.instance_of:
                for field in held.instance_of.fields:
                    array = state.refined(Unknown(state.part(held.identity, field)))
                    if isinstance(array, Array) and value in array.shape:
                        whole = ast.Attribute(build.name(name), field, ast.Load())
                        return build.extent(whole, array.shape.index(value))
        return None

    def _derived(self, symbol: Symbol) -> ast.expr | None:
        if symbol.kind == "extent" and symbol.parts[1] == 0 and self._is_builtin("len"):
            for name, held in self._values.items():
                if isinstance(held, Unknown) and held.identity is symbol.parts[0]:
                    return build.call(build.name("len"), build.name(name))
        if symbol.kind == "size":
            for name, held in self._values.items():
                if isinstance(held, Array) and (held.tail, held.shape) == symbol.parts:
                    return ast.Attribute(build.name(name), "size", ast.Load())
        if symbol.kind == "min" and self._is_builtin("min"):
            lengths = [self._extent(self._state.simplified(each)) for each in symbol.operands]
            if all(lengths):
                return build.call(build.name("min"), *filter(None, lengths))
        if symbol.kind == "product":
            first, second = map(self.to_code, symbol.operands)
            return ast.BinOp(first, ast.Mult(), second) if first and second else None
        return self._other(symbol) if self._other else None

    def _is_builtin(self, name: str) -> bool:
        frame, module = self._facts.frame, self._facts.program.module
        return name not in frame.local_names and not module.binds(name, frame.scope)

    def _may_wrap(self, value: Affine) -> bool:
        """A difference of two unsigned variables is unsigned."""
        unsigned = {
            held.number.symbol
            for held in self._values.values()
            if isinstance(held, Scalar) and held.number and held.dtype.options & dtypes.UNSIGNED
        }
        subtracts = any(factor < 0 for _, factor in value.terms)
        return subtracts and all(symbol in unsigned for symbol, _ in value.terms)


def _scaled(code: ast.expr, factor: int) -> ast.expr:
    return code if abs(factor) == 1 else ast.BinOp(ast.Constant(abs(factor)), ast.Mult(), code)
