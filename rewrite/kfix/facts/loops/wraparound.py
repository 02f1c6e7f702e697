"""Indices that cannot be negative, but for which a CUDA kernel still tests."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar, Unknown, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import assigned
from kfix.syntax.tree import bound_names, children, index_items, names_in, own_nodes

_HUGE_FACTOR = 2**20


def needlessly_tested(facts: KernelFacts, statement: ast.stmt) -> Iterator[ast.expr]:
    state = facts.state(statement)
    for node in own_nodes(statement):
        if isinstance(node, ast.Subscript) and isinstance(facts.value(node.value), Array | Unknown):
            for index in index_items(node):
                number = integer_of(facts.value(index))
                if number and number.terms and not _is_evident(facts, index, frozenset()):
                    if state.is_nonnegative(number) and not _is_guarded(state, number):
                        if not may_overflow(facts, index):
                            yield index


def _is_guarded(state: State, number: Affine) -> bool:
    """After `if i > 0` the compiler knows as much about `i - 1` as kfix does."""
    tested = {f.terms[0][0] for f in state.assumed if len(f.terms) == 1 and f.terms[0][1] > 0}
    rest = [(symbol, factor) for symbol, factor in number.terms if symbol not in tested]
    is_offset = all(symbol.kind == "counter" and factor > 0 for symbol, factor in rest)
    return is_offset and any(s in tested and s.kind == "grid" and f > 0 for s, f in number.terms)


def may_overflow(facts: KernelFacts, node: ast.AST) -> bool:
    """Whether it may come from a hash, of which the facts know only the sign before it wraps."""
    pending, seen = [node], set[ast.AST]()
    while pending:
        match part := pending.pop():
            case ast.BinOp(op=ast.Mod()) | ast.Subscript():
                continue
            case ast.BinOp(op=ast.Mult(), left=a, right=b) | ast.AugAssign(a, ast.Mult(), b):
                if _grows_fast(facts, part, a, b) or _grows_fast(facts, part, b, a):
                    return True
            case ast.Name():
                new = facts.flow.definitions_seen(part) - seen
                seen |= new
                pending += filter(None, (assigned(facts, definition) for definition in new))
        pending += children(part)
    return False


def _grows_fast(facts: KernelFacts, product: ast.AST, a: ast.expr, b: ast.expr) -> bool:
    """By a huge factor, or by one above 2 on every iteration of a loop."""
    factor = getattr(facts.value(b), "constant", None)
    if isinstance(factor, int) and not 2 < abs(factor) < _HUGE_FACTOR:
        return abs(factor) > 2
    statement = facts.statement_of(product)
    return bool(names_in(a) & bound_names(statement) and facts.loops_around(statement))


def is_index(facts: KernelFacts, node: ast.AST) -> bool:
    parent = facts.parents[node]
    if isinstance(parent, ast.Tuple):
        node, parent = parent, facts.parents[parent]
    return isinstance(parent, ast.Subscript) and parent.slice is node


def _is_evident(facts: KernelFacts, node: ast.AST, visiting: frozenset[ast.AST]) -> bool:
    """Whether the compiler sees the sign for itself, or will once `range` loops are rewritten."""
    value = facts.value(node)
    if isinstance(value, Scalar) and value.dtype.within(dtypes.UNSIGNED):
        return True
    if isinstance(value, Scalar) and isinstance(value.constant, int):
        return value.constant >= 0
    match node:
        case ast.BinOp(left=left, op=ast.Add() | ast.Mult() | ast.FloorDiv(), right=right):
            return _is_evident(facts, left, visiting) and _is_evident(facts, right, visiting)
        case ast.BinOp(op=ast.Mod(), right=right) if getattr(facts.value(right), "constant", None):
            return True
        case ast.Call(func=function, args=arguments):
            path = facts.library(function) or ""
            if path == "builtins.max" or path.endswith(".int64"):
                return any(_is_evident(facts, argument, visiting) for argument in arguments)
        case ast.Name():
            return all(
                _defines_evident(facts, definition, visiting | {definition})
                for definition in facts.flow.definitions_seen(node) - visiting
            )
    return False


def _defines_evident(facts: KernelFacts, definition: ast.AST, visiting: frozenset[ast.AST]) -> bool:
    match facts.parents.get(definition):
        case ast.For():
            return True
        case ast.Assign(value=value):
            return _is_evident(facts, value, visiting)
        case ast.AugAssign() as update:  # the counter of a `while` loop, whose test bounds it
            tests = [
                loop.test for loop in facts.loops_around(update) if isinstance(loop, ast.While)
            ]
            return bool(names_in(update.target) & names_in(*tests))
    return False
