"""Values that `parallel=True` may hand on without rounding them to their array's dtype.

When Numba fuses two loops over an array that nothing else needs, it reads each element from the
variable that was stored, and `a * b` on uint8 arrays no longer wraps. Whether it does depends on
the whole kernel, such as on how many parallel loops there are, so any rewrite could change it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.memory import ARGUMENTS
from kfix.facts.domain.values import Array, Scalar, Unknown
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import index_items, names_in, own_nodes, parameters, walk_statements

_ROUNDS_ANYWAY = ("/", *dtypes.COMPARISONS)


@dataclass(frozen=True)
class Unrounded:
    statement: ast.stmt
    operands: tuple[DType, ...]


def unrounded_value(facts: KernelFacts, with_unknown_ranks: bool = False) -> Unrounded | None:
    """The first that other array code, or the same iteration of a `prange`, may read."""
    search = _Search(facts, (Array, Unknown) if with_unknown_ranks else (Array,))
    for statement in walk_statements(facts.function.body) if facts.may_be_parallel else ():
        if facts.is_reached(statement):
            for operands in search.in_statement(statement):
                return Unrounded(statement, operands)
    return None


def forwarded_row(facts: KernelFacts) -> ast.stmt | None:
    """A store of an array to a row, which a later read of that row may be given in its place.

    The array is then neither converted, broadcast nor copied.
    """
    search = _Search(facts, (Array, Unknown))
    statements = walk_statements(facts.function.body) if facts.may_be_parallel else ()
    return next((s for s in statements if facts.is_reached(s) and search.forwards_row(s)), None)


def _is_wider_as_scalars(name: str, *operands: str) -> bool:
    if name == "sqrt":
        return operands[0] not in dtypes.SQRT_AGREES | dtypes.COMPLEX
    computed, kept = dtypes.scalar_result(name, *operands), dtypes.ufunc_result(name, *operands)
    return None not in (computed, kept) and computed != kept


@cache
def _may_be_wider(name: str, operands: tuple[frozenset[str], ...], are_same: bool) -> bool:
    cases = [(t,) * len(operands) for t in operands[0]] if are_same else product(*operands)
    return name not in _ROUNDS_ANYWAY and any(_is_wider_as_scalars(name, *c) for c in cases)


class _Search:
    def __init__(self, facts: KernelFacts, array_kinds: tuple[type, ...]) -> None:
        self._facts, self._array_kinds = facts, array_kinds

    def in_statement(self, statement: ast.stmt) -> Iterator[tuple[DType, ...]]:
        for node in own_nodes(statement):
            name, operands = self._operation(node)
            if any(map(self._is_array, operands)):
                types = tuple(map(self._dtype, operands))
                options = tuple(dtype.options for dtype in types)
                is_wider = _may_be_wider(name, options, types[0].is_same(types[-1]))
                if is_wider and self._is_handed_on(node):
                    yield types
        match statement:
            case ast.Assign(targets=[target], value=value) if array := self._own_array(target):
                if isinstance(target, ast.Subscript):
                    yield from self._stored(array, self._dtype(value))
            case ast.AugAssign(target=target, value=value) if array := self._own_array(target):
                name, place = OPERATORS.get(type(statement.op), "+"), self._dtype(array)
                computed = dtypes.lifted(dtypes.scalar_result, name, place, self._dtype(value))
                yield from self._stored(array, computed)

    def forwards_row(self, statement: ast.stmt) -> bool:
        facts = self._facts
        match statement:
            case ast.Assign([ast.Subscript(value=ast.Name() as array) as row], value):
                whole = facts.value(array)
            case _:
                return False
        if not (isinstance(whole, Array) and len(whole.shape) > 1 and self._is_array(value)):
            return False
        if ARGUMENTS in whole.memory.roots or not self._is_by_iteration(row):
            return False
        others = [m for m in facts.flow.mentions[array.id] if m is not array]
        rows = (facts.parents[mention] for mention in others)
        return not any(map(self._is_returned, others)) and any(
            isinstance(each, ast.Subscript)
            and self._is_by_iteration(each)
            and (isinstance(each.ctx, ast.Load) or isinstance(facts.parents[each], ast.AugAssign))
            for each in rows
        )

    def _stored(self, array: ast.Name, computed: DType) -> Iterator[tuple[DType, ...]]:
        mentions = self._facts.flow.mentions[array.id]
        reads = (m for m in mentions if m is not array and isinstance(m.ctx, ast.Load))
        if not computed.is_same(kept := self._dtype(array)) and self._may_be_forwarded(reads):
            yield kept, computed

    def _operation(self, node: ast.AST) -> tuple[str, list[ast.expr]]:
        match node:
            case ast.BinOp(op=op, left=left, right=right) if type(op) in OPERATORS:
                return OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)], [operand]
            case ast.Call(func=func, args=[operand]) if self._facts.library(func) == "numpy.sqrt":
                return "sqrt", [operand]
        return "", []

    def _is_handed_on(self, node: ast.AST) -> bool:
        facts = self._facts
        while isinstance(facts.parents[node], (ast.BinOp, ast.UnaryOp)):
            node = facts.parents[node]
        match facts.parents[node]:
            case ast.Assign(targets=[ast.Name() as target]):
                return self._may_be_forwarded(facts.flow.reads_of(target))
            case ast.Assign(targets=[ast.Subscript(value=array)]):
                return not self._dtype(array).is_same(self._dtype(node))
        return not self._is_returned(node)

    def _may_be_forwarded(self, reads: Iterable[ast.Name]) -> bool:
        reads = list(reads)
        return any(map(self._may_take_value, reads)) and not any(map(self._is_returned, reads))

    def _may_take_value(self, read: ast.Name) -> bool:
        match parent := self._facts.parents[read]:
            case ast.Subscript(value=array) if array is read:
                return isinstance(parent.ctx, ast.Load) and self._is_by_iteration(parent)
            case ast.Attribute(attr="shape" | "size" | "dtype" | "ndim"):
                return False
        return True

    def _is_returned(self, node: ast.AST) -> bool:
        holders = (a for a in self._facts.ancestors(node) if not isinstance(a, ast.Tuple))
        return isinstance(next(holders), ast.Return)

    def _own_array(self, target: ast.expr) -> ast.Name | None:
        """The name in `t` or `t[i]`, if `i` counts a `prange` and picks out one element."""
        facts = self._facts
        if isinstance(target, ast.Subscript):
            whole = facts.value(target.value)
            loops = facts.threads.loops_around(facts.statement_of(target))
            has_one_index = all(map(facts.iterations, loops))  # `pndindex` has one for each axis
            is_row = has_one_index and isinstance(whole, Array) and len(whole.shape) > 1
            if not self._is_by_iteration(target) or is_row:
                return None
            target = target.value
        if not isinstance(target, ast.Name) or target.id in parameters(facts.function):
            return None
        array = facts.value(target)
        is_own = not (isinstance(array, Array) and ARGUMENTS in array.memory.roots)
        return target if is_own and self._is_array(target) else None

    def _is_by_iteration(self, element: ast.Subscript) -> bool:
        facts = self._facts
        return all(isinstance(item, ast.Name) for item in index_items(element)) and any(
            isinstance(loop, ast.For) and names_in(element.slice) <= names_in(loop.target)
            for loop in facts.loops_around(facts.statement_of(element))
            if facts.threads.may_be_parallel(loop)
        )

    def _is_array(self, node: ast.AST) -> bool:
        return isinstance(self._facts.value(node), self._array_kinds)

    def _dtype(self, node: ast.AST) -> DType:
        value = self._facts.value(node)
        if isinstance(value, Unknown) and value.view:
            value = value.view
        return value.dtype if isinstance(value, (Array, Scalar)) else dtypes.ANY
