"""The indices that a loop recovers from a flat one with `//` and `%`: its mixed-radix digits."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from itertools import pairwise
from math import gcd

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.values import Scalar, integer_of, items_of
from kfix.facts.loops.loop_body import LoopBody
from kfix.syntax.tree import children, names_in


@dataclass(frozen=True)
class Product:
    """A positive constant times some integers."""

    scale: int = 1
    factors: tuple[Affine, ...] = ()  # in a fixed order

    def __mul__(self, other: Product) -> Product:
        factors = sorted(
            (*self.factors, *other.factors),
            key=lambda factor: ([(s.serial, n) for s, n in factor.terms], factor.offset),
        )
        return Product(self.scale * other.scale, tuple(factors))

    def over(self, other: Product) -> Product | None:
        """None unless it divides."""
        left = list(self.factors)
        for factor in other.factors:
            if factor not in left:
                return None
            left.remove(factor)
        return None if self.scale % other.scale else Product(self.scale // other.scale, (*left,))


UNIT = Product()


def factorised(value: Affine) -> Product:
    scale = gcd(value.offset, *(factor for _, factor in value.terms)) or 1
    rest = Affine(tuple((s, f // scale) for s, f in value.terms), value.offset // scale)
    if rest.symbol and rest.symbol.kind == "product":
        first, second = map(factorised, rest.symbol.operands)
        return Product(scale) * first * second
    return Product(scale, () if rest.constant == 1 else (rest,))


@dataclass(frozen=True)
class Digit:
    """`flat % high // low`; with no `high`, `flat // low`."""

    low: Product = UNIT
    high: Product | None = None

    def cut(self, divisor: Product) -> tuple[Digit | None, Digit] | None:
        """Its quotient, unless that is always 0, and its remainder."""
        middle = self.low * divisor
        if self.high and self.high.over(middle) is None:
            return None
        if middle == self.high:
            return None, self
        return Digit(middle, self.high), Digit(self.low, middle)


class Digits:
    """`found` has the largest expressions that are digits, and the variables assigned them."""

    def __init__(self, body: LoopBody, iterations: Affine) -> None:
        self._body, self._facts = body, body.facts
        self.total = factorised(body.state.simplified(iterations))
        self.written: dict[Product, ast.expr] = {}  # how the author spelled each divisor
        # Such as `rest` in `k = rest % c; rest //= c`, which go without a trace.
        self.stepped = {name for name in body.reassigned if len(body.stores(name)) > 1}
        self.variables: dict[str, Digit] = {}
        self._read_body()
        while kept := {name for name in self.stepped if not self._only_defines(name)}:
            self.stepped -= kept
            self._read_body()
        self.variables = {n: d for n, d in self.variables.items() if n not in self.stepped}
        self._all = {*self.variables.values(), *self.found.values()}
        places = {place for digit in self._all for place in (digit.low, digit.high) if place}
        # What one step of each index adds to the flat one, largest first.
        self.places = sorted(places, key=lambda p: (len(p.factors), p.scale), reverse=True)

    def are_indices(self) -> bool:
        """Whether they split the variable up; `step % 10 == 0` alone does not."""
        if self.total in self.places:
            return False
        if not self.places[1:] or not all(a.over(b) for a, b in pairwise(self.places)):
            return False
        has_quotient = any(digit.low != UNIT for digit in self._all)
        remainders = [node for node, digit in self.found.items() if digit.high]
        is_index = any(
            isinstance(self._facts.parents[n], (ast.Subscript, ast.Tuple)) for n in remainders
        )
        is_whole = self.total.over(self.places[0]) is not None
        return bool(has_quotient and remainders) or (is_whole and (is_index or has_quotient))

    def _read_body(self) -> None:
        self.variables = {self._body.variable: Digit()}
        self.definitions: list[ast.stmt] = []
        self.found: dict[ast.AST, Digit] = {}
        for statement in self._body.loop.body:
            if not self._define(statement):
                self._collect(statement)

    def _only_defines(self, name: str) -> bool:
        others = (s for s in self._body.loop.body if s not in self.definitions)
        return name not in names_in(*others)

    def _define(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=[target], value=value):
                pass
            case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=operand):
                value = ast.BinOp(ast.Name(name, ast.Load()), op, operand)
            case _:
                return False
        targets = target.elts if isinstance(target, ast.Tuple) else [target]
        names = [t.id for t in targets if isinstance(t, ast.Name)]
        digits = self._several(value) if isinstance(target, ast.Tuple) else [self._digit(value)]
        if not len(names) == len(targets) == len(digits) or None in digits:
            return False
        if not all(map(self._is_private, names)):
            return False
        self.variables |= {n: d for n, d in zip(names, digits, strict=True) if d}
        self.definitions.append(statement)
        return True

    def _is_private(self, name: str) -> bool:
        body = self._body
        is_stepped = name in self.stepped and name not in body.carried
        return bool(is_stepped or body.sole_definition(name)) and name not in body.read_afterwards

    def _several(self, node: ast.expr) -> list[Digit | None]:
        match node:
            case ast.Tuple(elts=items):
                return list(map(self._digit, items))
            case ast.Call(func=function, args=[top, bottom], keywords=[]):
                if self._facts.library(function) == "builtins.divmod" and self._is_whole(node):
                    return list(self._cut(top, bottom) or ())
        return []

    def _is_whole(self, call: ast.AST) -> bool:
        """`divmod` of an unsigned and a signed integer gives floats."""
        parts = items_of(self._facts.value(call))
        return parts is not None and all(map(integer_of, parts))

    def _collect(self, node: ast.AST) -> None:
        if digit := self._digit(node):
            self.found[node] = digit
        else:
            for child in children(node):
                self._collect(child)

    def _digit(self, node: ast.AST) -> Digit | None:
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                return self.variables.get(name)
            case ast.BinOp(left=top, op=ast.FloorDiv() | ast.Mod() as op, right=bottom):
                parts = self._cut(top, bottom)
                return parts[isinstance(op, ast.Mod)] if parts else None
            case ast.BinOp(left=whole, op=ast.Sub(), right=ast.BinOp(op=ast.Mult()) as taken):
                for quotient, by in ((taken.left, taken.right), (taken.right, taken.left)):
                    parts = self._cut(whole, by)
                    if parts and parts[0] and parts[0] == self._digit(quotient):
                        return parts[1]
        return None

    def _cut(self, top: ast.expr, bottom: ast.expr) -> tuple[Digit | None, Digit] | None:
        digit, value = self._digit(top), self._facts.value(bottom)
        if not (digit and isinstance(value, Scalar) and value.number):
            return None
        effects = self._facts.effects(bottom)
        if not value.dtype.within(dtypes.SIGNED) or effects.is_observable or effects.reads:
            return None
        if not self._body.is_invariant(bottom) or value.number.constant in (0, 1):
            return None
        divisor = factorised(self._body.state.simplified(value.number))
        self.written.setdefault(divisor, bottom)
        if digit.high is None and digit.low * divisor == self.total:  # it is below that already
            return None, digit
        return digit.cut(divisor)
