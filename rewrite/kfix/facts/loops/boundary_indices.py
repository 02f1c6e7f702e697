"""Index arithmetic that only matters at the ends of an axis: wrapping, clamping, special cases."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.memory import Point
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.syntax.tree import bound_names, index_items, walk


def plain_integer(facts: KernelFacts, node: ast.AST) -> Affine | None:
    """The value of a signed integer that is free to evaluate, or to leave out."""
    value, effects = facts.value(node), facts.effects(node)
    is_signed = isinstance(value, Scalar) and value.dtype.within(dtypes.SIGNED)
    is_free = not (effects.is_observable or effects.reads or effects.costly)
    is_free &= not _rebinds_midway(facts.statement_of(node))
    return value.number if isinstance(value, Scalar) and is_signed and is_free else None


def _rebinds_midway(statement: ast.stmt) -> bool:
    """In `k, out[i] = ...`, the subscript cannot be written in terms of the old `k`."""
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    has_subscript = any(isinstance(n, ast.Subscript) for target in targets for n in walk(target))
    return has_subscript and bool(bound_names(*targets))


def remainder_operands(facts: KernelFacts, node: ast.AST) -> tuple[Affine, Affine] | None:
    """For an int64 `%`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and is_int64(facts, node.left):
        top, bottom = plain_integer(facts, node.left), plain_integer(facts, node.right)
        return (top, bottom) if top and bottom else None
    return None


def is_int64(facts: KernelFacts, node: ast.AST) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.only == "int64"


def indexed_extent(facts: KernelFacts, node: ast.AST) -> Affine | None:
    """The length of the axis that `node` is the integer index for, if it is one."""
    parent = facts.parents[node]
    parent = facts.parents[parent] if isinstance(parent, ast.Tuple) else parent
    if not isinstance(parent, ast.Subscript) or node not in (items := index_items(parent)):
        return None
    array, selection = facts.value(parent.value), facts.selection(parent)
    if not (selection and isinstance(array, Array)) or len(selection.picks) != len(array.shape):
        return None
    axis = items.index(node)
    return array.shape[axis] if isinstance(selection.picks[axis], Point) else None


def int64_code(facts: KernelFacts, state: State, value: Affine) -> ast.expr | None:
    code = AffineWriter(facts, state).to_code(value)
    held = state.get(code.id) if isinstance(code, ast.Name) else None
    if isinstance(held, Scalar) and held.dtype.only != "int64":
        return None
    parts = (state.get(n.id) for n in ast.walk(code) if isinstance(n, ast.Name)) if code else ()
    unsigned = sum(isinstance(p, Scalar) and not p.dtype.within(dtypes.SIGNED) for p in parts)
    return code if unsigned < 2 else None


def outcome(facts: KernelFacts, state: State, test: ast.expr) -> bool | None:
    """How a test of integers comes out, if `state` tells."""
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            known = outcome(facts, state, operand)
            return None if known is None else not known
        case ast.Name() if number := plain_integer(facts, test):
            return _compared(state, ast.NotEq(), number)
        case ast.BoolOp(op=op, values=parts):
            settles = isinstance(op, ast.Or)
            found = [outcome(facts, state, part) for part in parts]
            if facts.effects(test).is_observable:
                return None
            return settles if settles in found else None if None in found else not settles
        case ast.Compare(left=left, ops=ops, comparators=rights):
            sides = [plain_integer(facts, side) for side in (left, *rights)]
            found = [
                _compared(state, op, a - b) if a and b else None
                for a, op, b in zip(sides, ops, sides[1:], strict=False)
            ]
            return None if None in found else all(found)
    return None


def _compared(state: State, op: ast.cmpop, gap: Affine) -> bool | None:
    above, below = state.is_positive(gap), state.is_negative(gap)
    if isinstance(op, (ast.Eq, ast.NotEq)):
        return isinstance(op, ast.NotEq) if above or below else None
    if isinstance(op, (ast.Lt, ast.GtE)) and (below or state.is_nonnegative(gap)):
        return below == isinstance(op, ast.Lt)
    if isinstance(op, (ast.Gt, ast.LtE)) and (above or state.is_nonnegative(gap * -1)):
        return above == isinstance(op, ast.Gt)
    return None


def without_edge_case(facts: KernelFacts, state: State, node: ast.AST) -> ast.expr | None:
    """Simpler code with the same value and type wherever `state` holds."""
    if operands := remainder_operands(facts, node):
        top, modulus = operands
        for value in (top, top - modulus, top + modulus):
            if state.is_nonnegative(value) and state.at_most(value + 1, modulus):
                assert isinstance(node, ast.BinOp)
                return node.left if value is top else int64_code(facts, state, value)
    match node:
        case ast.IfExp(test=test, body=first, orelse=second):
            known, values = outcome(facts, state, test), [facts.value(first), facts.value(second)]
            if isinstance(values[0], Scalar) and isinstance(values[1], Scalar):
                if known is not None and values[0].dtype.is_same(values[1].dtype):
                    return first if known else second
        case ast.Call(func=function, args=[first, second], keywords=[]):
            path, a, b = facts.library(function), *(plain_integer(facts, n) for n in node.args)
            if (
                path in ("builtins.min", "builtins.max")
                and isinstance(a, Affine)
                and isinstance(b, Affine)
            ):
                for low, high, gap in ((first, second, b - a), (second, first, a - b)):
                    chosen = low if path == "builtins.min" else high
                    if state.is_nonnegative(gap) and is_int64(facts, chosen):
                        return chosen
        case ast.BinOp() if (index := plain_integer(facts, node)) and index.terms:
            if (extent := indexed_extent(facts, node)) and state.is_negative(index):
                return (
                    int64_code(facts, state, index + extent)
                    if state.is_nonnegative(index + extent)
                    else None
                )
    return None
