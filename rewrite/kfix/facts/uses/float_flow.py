"""The expressions that pass their operands' precision on, and the numbers that are constant."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable

from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.forms import Atomic
from kfix.facts.functions.row import Precision
from kfix.facts.infer.kernel_facts import KernelFacts

# Not `//`, `%` or `floor`: there the last digit of an operand can move the whole result.
_OPERATORS: dict[type[ast.AST], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}


def operands(facts: KernelFacts, node: ast.AST) -> list[ast.expr]:
    """Those that decide the node's precision: it is float32 if they all are."""
    match node:
        case ast.BinOp(left=a, op=op, right=b) | ast.AugAssign(target=a, op=op, value=b):
            if type(op) in _OPERATORS:
                return [a] if isinstance(op, ast.Pow) and _is_whole(facts, b) else [a, b]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=inner):
            return [inner]
        case ast.IfExp(body=first, orelse=second):
            return [first, second]
        case ast.Call(func=function, args=arguments, keywords=[]):
            row = facts.library_function(function)
            if row.precision is Precision.CANDIDATES:
                return arguments if arguments[1:] and not _keeps_nan(facts, arguments) else []
            if row.precision is not Precision.NONE and len(arguments) == row.parameters.required:
                is_product = row.precision is Precision.BASE and _is_whole(facts, arguments[1])
                return arguments[:1] if is_product else arguments
    return []


def _keeps_nan(facts: KernelFacts, arguments: list[ast.expr]) -> bool:
    """On CUDA `max(nan, 0)` is NaN, but the `max` of two floats is the one that is a number."""
    on_cuda = facts.kernel.options.target is Target.CUDA
    return on_cuda and len(arguments) == 2 and _is_whole(facts, arguments[1])


def _is_whole(facts: KernelFacts, node: ast.expr) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.within(dtypes.INTEGERS)


def assigned(facts: KernelFacts, definition: ast.AST) -> ast.expr | ast.AugAssign | None:
    """What a variable is given there; an update stands for its result."""
    match facts.parents.get(definition):
        case ast.Assign(value=value) | ast.AnnAssign(value=value):
            return value
        case ast.AugAssign() as update:
            return update
        case ast.Tuple(elts=targets) as pattern:
            match facts.parents[pattern]:
                case ast.Assign(value=ast.Tuple(elts=items)) if len(items) == len(targets):
                    return next(v for t, v in zip(targets, items, strict=True) if t is definition)
    return None


def targets_of(facts: KernelFacts, node: ast.AST) -> list[ast.expr]:
    """Where the value is put, if it is the whole of what is assigned there."""
    if isinstance(node, ast.AugAssign):
        return [node.target]
    match facts.parents[node]:
        case ast.Assign(targets=targets, value=value) if value is node:
            return targets
        case ast.AnnAssign(target=target, value=value) if value is node:
            return [target]
        case ast.Tuple() as items:
            match facts.parents[items]:
                case ast.Assign(targets=[ast.Tuple(elts=targets)]):
                    return [target for target in targets if assigned(facts, target) is node]
    return []


def stays_float(facts: KernelFacts, node: ast.AST, visited: set[ast.AST] | None = None) -> bool:
    """Whether all that the value reaches is float memory, or a cast to a float."""
    visited = set() if visited is None else visited
    if node in visited:
        return True
    visited.add(node)
    parent = facts.parents[node]
    if isinstance(parent, ast.AugAssign) and node in operands(facts, parent):
        return stays_float(facts, parent, visited)
    if targets := targets_of(facts, node):
        return all(_keeps_float(facts, target, visited) for target in targets)
    if node in operands(facts, parent):
        return stays_float(facts, parent, visited)
    match parent:
        case ast.Call(func=function, args=[array, _, value]) if value is node:
            is_atomic = isinstance(facts.library_function(function).form, Atomic)
            is_unused = isinstance(facts.parents[parent], ast.Expr)
            return is_atomic and is_unused and _holds_floats(facts, array)
        case ast.Call(func=function):
            is_cast = TYPE_PATHS.get(facts.library(function) or "") in dtypes.FLOATS
            return is_cast and stays_float(facts, parent, visited)
    return False


def _keeps_float(facts: KernelFacts, target: ast.expr, visited: set[ast.AST]) -> bool:
    if isinstance(target, ast.Subscript):
        return _holds_floats(facts, target.value)
    is_followed = isinstance(target, ast.Name) and facts.is_plain_local(target.id)
    return is_followed and all(stays_float(facts, r, visited) for r in facts.flow.reads_of(target))


def _holds_floats(facts: KernelFacts, node: ast.expr) -> bool:
    value = facts.value(node)
    return isinstance(value, Array) and value.dtype.within(dtypes.FLOATS)


def constant_value(facts: KernelFacts, node: ast.AST) -> float | None:
    """About what a real constant comes to, such as `2 * math.pi` or a name for `1 / 3`."""
    value = facts.value(node)
    if not isinstance(value, Scalar) or not value.dtype.within(dtypes.REAL - {"bool"}):
        return None
    if isinstance(value.constant, (int, float)):
        return value.constant
    compute: Callable[..., float] | None = None
    parts: list[ast.AST] = []
    match node:
        case ast.BinOp(left=left, op=op, right=right):
            compute, parts = _OPERATORS.get(type(op)), [left, right]
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            compute, parts = operator.neg, [inner]
        case ast.Call(func=function, args=[argument]):
            compute, parts = facts.library_function(function).on_constant, [argument]
        case ast.Name() if len(seen := facts.flow.definitions_seen(node)) == 1:
            source = assigned(facts, next(iter(seen)))
            # With no other definition, a name that reads itself is never given a value.
            if isinstance(source, ast.expr) and not facts.loops_around(facts.statement_of(source)):
                compute, parts = float, [source]
    numbers = []
    for part in parts if compute else ():
        if (number := constant_value(facts, part)) is None:
            return None
        numbers.append(number)
    try:
        return compute(*numbers) if compute else None
    except (ArithmeticError, ValueError):
        return None
