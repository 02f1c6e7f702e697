"""Integers that stay from 0 to under 2**32, and so have one value in every type of 32 bits or more.

Inference forgets the size of a variable that a loop halves or doubles. Here it is found by
induction: if every assignment stays under a ceiling as long as the variable did, all do.
"""

from __future__ import annotations

import ast

from kfix import limits
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.values import Scalar, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.wraparound import may_overflow
from kfix.facts.structure.defuse import Web
from kfix.facts.uses.float_flow import assigned

LARGEST = 2**32 - 1
_CANDIDATES = (2**10, 2**14, 2**20, 2**31 - 1, LARGEST)
_DEEPEST = 3  # variables that are followed at once
_BITS = 32


class Ceilings:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._supposed: dict[ast.Name, int] = {}  # by the first definition of a web

    def of(self, node: ast.AST) -> int | None:
        """None unless it is an integer from 0 to a ceiling under 2**32. An update is its result."""
        limits.spend(1)
        if isinstance(node, ast.AugAssign):
            found = self._derived(node)
            return found if found is not None and found <= LARGEST else None
        value = self._facts.value(node)
        if not (isinstance(value, Scalar) and value.dtype.within(dtypes.INTEGERS)):
            return None
        if isinstance(value.constant, int):
            return value.constant if 0 <= value.constant <= LARGEST else None
        derived = self._derived(node)
        known = (derived, self._inferred(node, is_nonnegative=derived is not None))
        return min((n for n in known if n is not None and n <= LARGEST), default=None)

    def is_narrow_operation(self, node: ast.BinOp | ast.AugAssign) -> bool:
        """Whether its operands have ceilings too, and a shift is by less than 32."""
        return self._derived(node) is not None and self.of(node) is not None

    def of_variable(self, web: Web) -> int | None:
        if web.includes_parameter or not self._facts.is_plain_local(web.definitions[0].id):
            return None
        key, values = web.definitions[0], [assigned(self._facts, d) for d in web.definitions]
        if key in self._supposed or len(self._supposed) == _DEEPEST:
            return self._supposed.get(key)
        for ceiling in _CANDIDATES:
            self._supposed[key] = ceiling
            found = (self.of(value) if value else None for value in values)
            holds = all(each is not None and each <= ceiling for each in found)
            del self._supposed[key]
            if holds:
                return ceiling
        return None

    def _inferred(self, node: ast.AST, is_nonnegative: bool) -> int | None:
        facts = self._facts
        number, state = integer_of(facts.value(node)), facts.state(facts.statement_of(node))
        if number is None:
            return None
        if not is_nonnegative and (not state.is_nonnegative(number) or may_overflow(facts, node)):
            return None
        found = next((n for n in _CANDIDATES if state.at_most(number, fixed(n))), None)
        is_narrow = getattr(facts.value(node), "dtype", dtypes.ANY).only == "uint32"
        return LARGEST if found is None and is_narrow else found

    def _derived(self, node: ast.AST) -> int | None:
        if pair := truncated_division(self._facts, node):
            return self._result(pair[0], ast.FloorDiv(), pair[1])
        match node:
            case ast.BinOp(left=a, op=op, right=b) | ast.AugAssign(target=a, op=op, value=b):
                return self._result(a, op, b)
            case ast.Name() if seen := self._facts.flow.definitions_seen(node):
                definition = next(iter(seen))
                if isinstance(definition, ast.Name):
                    return self.of_variable(self._facts.flow.web(definition))
        return None

    def _result(self, left: ast.expr, op: ast.operator, right: ast.expr) -> int | None:
        if (a := self.of(left)) is None or (b := self.of(right)) is None:
            return None
        is_fixed = getattr(self._facts.value(right), "constant", None) is not None
        match op:
            case ast.Add():
                return a + b
            case ast.Mult():
                return a * b
            case ast.Sub():
                return a if self._is_at_most(right, left) else None
            case ast.FloorDiv():
                return a // b if is_fixed and b else a
            case ast.Mod() | ast.BitAnd():
                return min(a, b)
            case ast.BitOr() | ast.BitXor():
                return (1 << max(a, b).bit_length()) - 1
            case ast.LShift() if b < _BITS:
                return a << b
            case ast.RShift() if b < _BITS:
                return a >> b if is_fixed else a
        return None

    def _is_at_most(self, first: ast.expr, second: ast.expr) -> bool:
        facts = self._facts
        low, high = (integer_of(facts.value(side)) for side in (first, second))
        if low is None or high is None or any(may_overflow(facts, n) for n in (first, second)):
            return False
        return facts.state(facts.statement_of(first)).at_most(low, high)


def truncated_division(facts: KernelFacts, node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The operands of `int(a / 2)`, which is `a // 2` for an `a` that has a ceiling."""
    match node:
        case ast.Call(args=[ast.BinOp(left=a, op=ast.Div(), right=ast.Constant(int(n)) as b)]):
            if (
                facts.library(node.func) == "builtins.int"
                and not node.keywords
                and 0 < n < 2**_BITS
            ):
                return a, b
    return None
