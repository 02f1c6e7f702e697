"""Observations, widened by a call from Python that the workload may not have made."""

from __future__ import annotations

import ast
from dataclasses import replace
from itertools import combinations

from kfix.conditions.at_call import quantities_of, type_of_value
from kfix.conditions.observed import Observed
from kfix.discover.scopes import Scope
from kfix.facts.domain.affine import constant_of
from kfix.facts.domain.argument_type import ANY_TYPE
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.values import Array, Items, Nothing, Scalar, Value
from kfix.facts.infer.program import Program
from kfix.syntax.tree import walk
from kfix.tune.python_calls.arguments import Passed
from kfix.tune.python_calls.values import dtype_of, values_of
from kfix.tune.python_calls.views import are_identical, is_view, is_visibly_strided, visibly_meet
from kfix.tune.seen import (
    also_with,
    also_with_values,
    in_any_order,
)


def with_python_call(program: Program, passed: Passed, seen: Observed) -> Observed:
    """`program` is that of the module with the call."""
    scope = passed.call.scope
    traced = {name: passed.traced(node) for name, node in passed.arguments.items()}
    values = values_of(program, scope, traced)
    for name, value in values.items():
        if _is_enum_member(traced[name], scope):  # of which Numba can test no type
            seen = also_with(seen, Path(name), ANY_TYPE)
        if is_visibly_strided(traced[name]):
            seen = in_any_order(seen, Path(name))
        seen = _with_value(seen, Path(name), value, dtype_of(program, scope, traced[name]))
    given = quantities_of({Path(name): value for name, value in values.items()})
    known = ((quantity, constant_of(number)) for quantity, number in given.items())
    seen = also_with_values(seen, {q: number for q, number in known if number is not None})
    lowered = (name for name, node in traced.items() if _may_be_negative(node, passed))
    unseen = (name for name in lowered if getattr(values[name], "constant", None) is None)
    seen = also_with_values(seen, {Quantity(Path(name)): -1 for name in unseen})
    views = {name: passed.traced(node, is_view) for name, node in passed.arguments.items()}
    for (a_name, a), (b_name, b) in combinations(views.items(), 2):
        pair = {frozenset((Path(a_name), Path(b_name)))}
        if are_identical(a, b):
            seen = replace(seen, identical=seen.identical | pair)
        elif visibly_meet(a, b):
            seen = replace(seen, overlapping=seen.overlapping | pair)
    return seen


def _may_be_negative(node: ast.expr, passed: Passed) -> bool:
    """As `-lag` is, or `lag` where the calling code has `lag -= 3`."""
    if isinstance(node, ast.Name):
        return any(
            isinstance(update, ast.AugAssign) and isinstance(update.op, ast.Sub)
            for update in walk(passed.call.scope.node)
            if getattr(getattr(update, "target", None), "id", None) == node.id
        )
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def _is_enum_member(node: ast.expr, scope: Scope) -> bool:
    if not isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        return False
    owner = node.func if isinstance(node, ast.Call) else node.value
    classes = (getattr(meaning, "node", None) for meaning in scope.module.meanings(owner, scope))
    bases = (base for each in classes if isinstance(each, ast.ClassDef) for base in each.bases)
    return any(ast.unparse(base).endswith(("Enum", "Flag")) for base in bases)


def _with_value(seen: Observed, path: Path, value: Value, dtype: str | None) -> Observed:
    """What is not plain to see is taken to be as in the workload."""
    if isinstance(value, Items) and not value.is_list and seen.type_at(path).is_tuple:
        for position, item in enumerate(value.values):
            seen = _with_value(seen, Path(path.parameter, (*path.steps, position)), item, None)
        return seen
    if isinstance(value, (Items, Nothing)):
        return also_with(seen, path, ANY_TYPE)
    own = seen.type_at(path)
    has_rank = isinstance(value, Scalar) or (isinstance(value, Array) and value.rank)
    passed = type_of_value(value) if has_rank else own
    if isinstance(value, (Scalar, Array)):
        dtype = value.dtype.only or dtype
    options = frozenset({dtype}) if dtype else own.options
    return also_with(seen, path, replace(passed, options=options))
