"""What is plain to see of a call from Python. The workload has to vouch for the rest."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.discover.mentions import Mention
from kfix.discover.options import Options, Target
from kfix.discover.scopes import Scope, Written
from kfix.facts import dtypes
from kfix.facts.affine import constant_of
from kfix.facts.kernel_facts import KernelFacts
from kfix.facts.program import Program
from kfix.facts.values import Array, Items, Nothing, Scalar, Value
from kfix.measure.observations import KernelSeen
from kfix.syntax import build
from kfix.syntax.tree import clone, names_in, same_code, walk
from kfix.tune.seen import (
    Arguments,
    also_with,
    also_with_values,
    arguments_of,
    parameter_for,
    quantities_of,
    unknown_parameter,
)

_SOME_AXIS = range(10**6)


def with_python_call(
    program: Program, call: Mention, callee: Kernel, seen: KernelSeen
) -> KernelSeen:
    """`program` is that of the module with the call."""
    assert isinstance(call.node, ast.Call)
    if not (matched := arguments_of(call.node, callee)):
        return seen
    values = _values(program, call.scope, matched[0])
    for name, value in values.items():
        seen = _with_value(seen, name, value)
    known = ((q, constant_of(number)) for q, number in quantities_of(values).items())
    seen = also_with_values(seen, {q: number for q, number in known if number is not None})
    for (a_name, a), (b_name, b) in combinations(matched[0].items(), 2):
        pair = {frozenset((a_name, b_name))}
        if isinstance(a, (ast.Name, ast.Attribute, ast.Subscript)) and same_code(a, b):
            seen = replace(seen, identical=seen.identical | pair)
        elif _visibly_meet(a, b, call.scope):
            seen = replace(seen, overlapping=seen.overlapping | pair)
    return seen


def _with_value(seen: KernelSeen, name: str, value: Value) -> KernelSeen:
    own = next((parameter for parameter in seen.parameters if parameter.name == name), None)
    if own and (isinstance(value, Scalar) or (isinstance(value, Array) and value.rank)):
        passed = parameter_for(name, value)
        return also_with(seen, passed if value.dtype.only else replace(passed, dtypes=own.dtypes))
    return also_with(seen, unknown_parameter(name)) if isinstance(value, (Items, Nothing)) else seen


def _values(program: Program, scope: Scope, arguments: Arguments) -> Mapping[str, Value]:
    """Evaluated as in a kernel, after the assignments that they plainly come from."""
    copies = {name: clone(node) for name, node in arguments.items()}
    function = ast.parse("def call(): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    assigned: set[str] = set()
    setup = [s for node in copies.values() for s in _assignments(node, scope, assigned)]
    function.body += [*setup, *map(ast.Expr, copies.values())]
    stand_in = Kernel(ast.fix_missing_locations(function), scope, Options("njit", Target.CPU))
    facts = KernelFacts(program, stand_in, function)
    values = {name: facts.value(node) for name, node in copies.items()}
    operations = (node for node in walk(function) if isinstance(node, ast.BinOp))
    if not any(_is_narrow(facts.value(side)) for n in operations for side in (n.left, n.right)):
        return values
    # NumPy keeps a narrow dtype where Numba, and so the analysis, would widen it.
    arrays = {name: value for name, value in values.items() if isinstance(value, Array)}
    return values | {name: replace(array, dtype=dtypes.ANY) for name, array in arrays.items()}


def _is_narrow(value: Value) -> bool:
    return isinstance(value, Array) and not value.dtype.within(("float64", "int64", "complex128"))


def _assignments(node: ast.expr, scope: Scope, assigned: set[str]) -> Iterator[ast.stmt]:
    for name in sorted(names_in(node)):
        match scope.owner(name).bindings.get(name, ()):
            case [only] if name not in assigned and isinstance(only.meaning, Written):
                if isinstance(source := only.meaning.node, ast.expr):
                    assigned.add(name)
                    yield from _assignments(source, only.meaning.scope, assigned)
                    yield build.assign(name, clone(source))


def _visibly_meet(a: ast.expr, b: ast.expr, scope: Scope) -> bool:
    """As `x[1:]` and `x[:-1]` do, or `x` and `x.T`."""
    first, second = _part(a, scope), _part(b, scope)
    if not (first and second and isinstance(first[0], ast.Name) and same_code(first[0], second[0])):
        return False
    return any(position in second[1] for position in first[1])


def _part(node: ast.expr, scope: Scope) -> tuple[ast.expr, range] | None:
    """An array, and the positions on its first axis that `node` views."""
    match node:
        case ast.Attribute(value=base, attr="T"):
            return base, _SOME_AXIS
        case ast.Subscript(value=base, slice=ast.Slice(lower=lower, upper=upper, step=step)):
            try:
                bounds = [constant(b, scope) if b else None for b in (lower, upper, step)]
                return base, _SOME_AXIS[slice(*bounds)]
            except (NotConstantError, TypeError, ValueError):
                return None
    return node, _SOME_AXIS
