"""Stand-ins for a temporary array that a rule has removed.

A placeholder has the temporary's value but is not Python. Later rules must lower every statement
that holds one; if any is left, the engine takes the step that made it back.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, Items, Scalar, Value, integer_of
from kfix.facts.functions.library import Handler, Invocation, common_dtype
from kfix.syntax import build

STORED = "<stored>"  # (expression, name): its value once stored, and so rounded to its dtype
ELEMENTS = "<elements>"  # (shape, *scalars): these elements, or one scalar throughout


def stored(expression: ast.expr, name: str) -> ast.Call:
    return build.call(build.name(STORED), expression, ast.Constant(name))


def elements(shape: Sequence[ast.expr], names: Sequence[str]) -> ast.Call:
    return listed(shape, list(map(build.name, names)))


def listed(shape: Sequence[ast.expr], items: Sequence[ast.expr]) -> ast.Call:
    return build.call(build.name(ELEMENTS), ast.Tuple(list(shape), ast.Load()), *items)


def is_placeholder(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in (STORED, ELEMENTS)


def _stored(machine: Machine, call: Invocation) -> Value | None:
    return call.arguments[0]


def _elements(machine: Machine, call: Invocation) -> Array | None:
    extents, *items = call.arguments
    assert isinstance(extents, Items)
    types = [item.dtype for item in items if isinstance(item, Scalar)]
    shape = tuple(filter(None, map(integer_of, extents.values)))
    if len(types) < len(items) or len(shape) < len(extents.values):
        return None
    return machine.allocate(common_dtype(types), shape)


PLACEHOLDER_HANDLERS: dict[str, Handler] = {STORED: _stored, ELEMENTS: _elements}
