"""Stand-ins for a temporary array that a rule has removed.

A placeholder has the temporary's value but is not Python. Later rules must lower every statement
that holds one; if any is left, the engine takes the step that made it back.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, Items, Scalar, Value, integer_of
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Generate, Map
from kfix.facts.functions.results import common_dtype
from kfix.facts.functions.row import Cost, Function, Use
from kfix.syntax import build

STORED = "<stored>"  # (expression, name): its value once stored, and so rounded to its dtype
ELEMENTS = "<elements>"  # (shape, *scalars): these elements, or one scalar throughout
NAMES = (STORED, ELEMENTS)


def stored(expression: ast.expr, name: str) -> ast.Call:
    return build.call(build.name(STORED), expression, ast.Constant(name))


def elements(shape: Sequence[ast.expr], names: Sequence[str]) -> ast.Call:
    return listed(shape, list(map(build.name, names)))


def listed(shape: Sequence[ast.expr], items: Sequence[ast.expr]) -> ast.Call:
    return build.call(build.name(ELEMENTS), ast.Tuple(list(shape), ast.Load()), *items)


def is_placeholder(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in NAMES


def _stored(machine: Machine, call: Call[Value]) -> Value | None:
    return call.arguments[0]


def _elements(machine: Machine, call: Call[Value]) -> Array | None:
    extents, *items = call.arguments
    assert isinstance(extents, Items)
    types = [item.dtype for item in items if isinstance(item, Scalar)]
    shape = tuple(filter(None, map(integer_of, extents.values)))
    if len(types) < len(items) or len(shape) < len(extents.values):
        return None
    return machine.allocate(common_dtype(types), shape)


ROWS = (
    Function(
        STORED,
        "value, name, /",
        _stored,
        reads="",
        form=Map.STORED,
        use=Use.ELEMENTS,
        cost=Cost.CHEAP,
    ),
    Function(
        ELEMENTS, "shape, /, *", _elements, reads="", form=Generate.ARGUMENTS, cost=Cost.CHEAP
    ),
)
