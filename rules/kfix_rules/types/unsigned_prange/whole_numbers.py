"""A helper's arithmetic on whole numbers, which is the same in int64 and float64 up to 2**53."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Refusal
from kfix.syntax.tree import bound_names, names_in, parameters, substitute, walk, walk_statements

_EXACT_BITS, _FEWEST_BITS = 53, 16
_NOT_NUMERIC = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
_PLAIN = (ast.Assign, ast.AugAssign, ast.If, ast.While, ast.Return, ast.Break, ast.Continue)


class WholeNumbers:
    """The variables that are computed from `parameter`, or meet those that are.

    While none exceeds 2**`bits`, nothing computed from them is rounded as a float.
    """

    def __init__(self, facts: KernelFacts, parameter: str) -> None:
        self._facts, self.names = facts, {parameter}
        statements = list(walk_statements(facts.function.body))
        self._constants = _global_integers(facts)
        self._updates = [(s, n, self._spelt(v)) for s in statements for n, v in assigned(s)]
        self._formulas = self._formulas_of(statements)
        self.others = [name for name in parameters(facts.function) if name in self.names]
        self.others.remove(parameter)
        if not all(self._is_int64(name) for name in self.others):
            raise Refusal("it meets an argument that is not known to be an int64")
        self.bits = next(filter(self._is_exact, range(_EXACT_BITS, _FEWEST_BITS, -1)), 0)
        if not self.bits:
            raise Refusal("its products are too large")
        returned = (s.value for s in statements if isinstance(s, ast.Return) and s.value)
        results = [
            r for r in returned if names_in(r) & self.names and not isinstance(r, ast.Compare)
        ]
        if not all(map(self._is_signed_or_float, results)):
            raise Refusal("its result may be the unsigned index")
        if self.may_be_negative and any(self._may_be_minus_zero(self._spelt(r)) for r in results):
            raise Refusal("as a float, its result may be -0.0")

    @property
    def may_be_negative(self) -> bool:
        signs = (node for formula in self._formulas for node in walk(formula))
        return bool(self.others) or any(isinstance(getattr(n, "op", 0), ast.Sub) for n in signs)

    def growing(self) -> Iterator[tuple[ast.stmt, str]]:
        """The assignments after which a variable may be past the limit."""
        for statement, name, value in self._updates:
            if name in self.names and _largest(value, 2**self.bits) > 2**self.bits:
                yield statement, name

    def _spelt(self, code: ast.expr) -> ast.expr:
        """With a literal in the place of each global constant."""
        return substitute(code, lambda node: self._constants.get(getattr(node, "id", "")))

    def _may_be_minus_zero(self, node: ast.expr, seen: frozenset[str] = frozenset()) -> bool:
        """A sum is -0.0 only if both terms are, and a difference only if its first is."""
        match node:
            case ast.Name(id=name):
                values = (v for _, n, v in self._updates if n == name and name not in seen)
                return any(self._may_be_minus_zero(value, seen | {name}) for value in values)
            case ast.BinOp(left, ast.Add(), right):
                return all(self._may_be_minus_zero(term, seen) for term in (left, right))
            case ast.BinOp(left, ast.Sub()):
                return self._may_be_minus_zero(left, seen)
        return not isinstance(node, ast.Constant)

    def _is_int64(self, name: str) -> bool:
        value = self._facts.entry.get(name)
        return isinstance(value, Scalar) and value.dtype.only == "int64"

    def _is_signed_or_float(self, result: ast.expr) -> bool:
        """Only then does an int64 beside it leave the type of the result as it is."""
        if isinstance(result, ast.Name):
            seen = self._facts.flow.definitions_seen(result)
            sources = (
                self._facts.statement_of(store) for store in seen if isinstance(store, ast.Name)
            )
            values = [v for s in sources for name, v in assigned(s) if name == result.id]
        else:
            values = [result]
        return any(map(_has_literal, values))

    def _is_exact(self, bits: int) -> bool:
        parts = (n for f in self._formulas for n in walk(f) if isinstance(n, ast.expr))
        return all(_largest(part, 2**bits) <= 2**_EXACT_BITS for part in parts)

    def _formulas_of(self, statements: list[ast.stmt]) -> list[ast.expr]:
        """Also finds the names. Refuses if they are used in any other way."""
        local = self._facts.frame.local_names
        ends = [list(map(self._spelt, end)) for s in statements for end in _ends(s)]
        groups = [[ast.Name(name), value] for _, name, value in self._updates] + ends
        while met := [g for g in groups if names_in(*g) & self.names and names_in(*g) - self.names]:
            self.names |= names_in(*met[0])
        formulas = [part for group in groups if names_in(*group) & self.names for part in group]
        for statement in (s for s in statements if not isinstance(s, _PLAIN)):
            own = (
                [statement.target, statement.iter]
                if isinstance(statement, ast.For)
                else [statement]
            )
            if (names_in(*own) | bound_names(*own)) & self.names:
                raise Refusal("it is used in the header of a `for`, or other than in arithmetic")
        stores = [s for s in statements if isinstance(s, (ast.Assign, ast.AugAssign))]
        is_hidden = any(names_in(s) & self.names and not any(assigned(s)) for s in stores)
        if is_hidden or not (self.names <= local and all(map(_is_whole, formulas))):
            raise Refusal("it is used other than in `+`, `-`, `*`, `//`, `%` and comparisons")
        return formulas


def _global_integers(facts: KernelFacts) -> dict[str, ast.Constant]:
    """Those that Numba types as it does a literal."""
    scope, names = facts.kernel.scope.for_functions, names_in(*facts.function.body)
    values = {
        name: facts.program.global_value(name, scope, facts.entry)
        for name in sorted(names - facts.frame.local_names)
    }
    return {
        name: ast.Constant(value.constant)
        for name, value in values.items()
        if isinstance(value, Scalar) and value.dtype.only == "int64" and not value.from_numpy
        if isinstance(value.constant, int) and value.constant >= 0
    }


def assigned(statement: ast.stmt) -> list[tuple[str, ast.expr]]:
    """Empty unless it only gives variables the values of expressions."""
    match statement:
        case ast.AugAssign(ast.Name(id=name), op, value):
            return [(name, ast.BinOp(ast.Name(name, ast.Load()), op, value))]
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs = list(zip(targets, values, strict=True))
        case ast.Assign(targets, value):
            pairs = [(target, value) for target in targets]
        case _:
            return []
    named = [(target.id, value) for target, value in pairs if isinstance(target, ast.Name)]
    return named if len(named) == len(pairs) else []


def _ends(node: ast.AST) -> Iterator[list[ast.expr]]:
    """What a statement tests or returns; the sides of a comparison come together."""
    match node:
        case ast.If(test=test) | ast.While(test=test) | ast.UnaryOp(ast.Not(), test):
            yield from _ends(test)
        case ast.Return(value=ast.expr() as value):
            yield from _ends(value)
        case ast.BoolOp(values=parts) if all(isinstance(part, ast.Compare) for part in parts):
            yield from (end for part in parts for end in _ends(part))
        case ast.Compare(left, ops, rest) if not any(isinstance(o, _NOT_NUMERIC) for o in ops):
            yield [left, *rest]
        case ast.expr():
            yield [node]


def _has_literal(node: ast.expr) -> bool:
    """Among the operands of its value, which the test of a choice is not."""
    match node:
        case ast.BinOp(a, _, b) | ast.IfExp(_, a, b):
            return _has_literal(a) or _has_literal(b)
    return isinstance(node, ast.Constant)


def _is_whole(node: ast.expr) -> bool:
    """A difference needs a literal, since that of two unsigned numbers wraps."""
    match node:
        case ast.BinOp(left, ast.Sub(), right):
            has_literal = isinstance(left, ast.Constant) or isinstance(right, ast.Constant)
            return has_literal and _is_whole(left) and _is_whole(right)
        case ast.BinOp(left, ast.Add() | ast.Mult() | ast.FloorDiv() | ast.Mod(), right):
            return _is_whole(left) and _is_whole(right)
        case ast.IfExp(test, a, b):
            return all(map(_is_whole, (a, b, *(side for end in _ends(test) for side in end))))
    return isinstance(node, ast.Name) or type(getattr(node, "value", None)) is int


def _largest(node: ast.expr, limit: int) -> int:
    """A bound on its magnitude, given one on the variables'."""
    match node:
        case ast.Constant(value=int(number)):
            return abs(number)
        case ast.BinOp(left, op, right):
            a, b = _largest(left, limit), _largest(right, limit)
            return {ast.Mult: a * b, ast.FloorDiv: a, ast.Mod: b}.get(type(op), a + b)
        case ast.IfExp(_, first, second):
            return max(_largest(first, limit), _largest(second, limit))
    return limit
