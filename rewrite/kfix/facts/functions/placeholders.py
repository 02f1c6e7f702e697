"""Stand-ins for a temporary array that a rule has removed.

A placeholder has the temporary's value but is not Python. Later rules must lower every statement
that holds one; if any is left, the engine takes the step that made it back.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.values import Array, Items, Nothing, Scalar, Value, integer_of, items_of
from kfix.facts.functions import creation, reductions
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import Generate, Map, Product
from kfix.facts.functions.results import common_dtype
from kfix.facts.functions.row import Cost, Function, Use
from kfix.syntax import build
from kfix.syntax.tree import tag

STORED = "<stored>"  # (expression, name): its value once stored, and so rounded to its dtype
ELEMENTS = "<elements>"  # (shape, *scalars): these elements, or one scalar throughout
VECTOR = "<vector>"  # (tuple): the array of its items, which have one type
TUPLE = "<tuple>"  # (vector): the tuple of its elements
PRODUCT = "<product>"  # (a, b): `a @ b`, which is to become loops
BUFFER = "<buffer>"  # (shape, dtype): in a twin, an empty array that its caller will lend it
HANDED = "<handed>"  # (array): a twin's result, which may be such a buffer
PENDING = "<pending>"  # (): a statement by a loop that was made ready for a rule that must follow
NAMES = (STORED, ELEMENTS, VECTOR, TUPLE, PRODUCT, BUFFER, HANDED, PENDING)


def stored(expression: ast.expr, name: str) -> ast.Call:
    return build.call(build.name(STORED), expression, ast.Constant(name))


def elements(shape: Sequence[ast.expr], names: Sequence[str]) -> ast.Call:
    return listed(shape, list(map(build.name, names)))


def listed(shape: Sequence[ast.expr], items: Sequence[ast.expr]) -> ast.Call:
    return build.call(build.name(ELEMENTS), ast.Tuple(list(shape), ast.Load()), *items)


def as_vector(items: ast.expr) -> ast.expr:
    return build.call(build.name(VECTOR), items)


def as_tuple(vector: ast.expr) -> ast.expr:
    return argument_of(VECTOR, vector) or build.call(build.name(TUPLE), vector)


def by_loops(left: ast.expr, right: ast.expr) -> ast.expr:
    return build.call(build.name(PRODUCT), left, right)


def pending() -> ast.stmt:
    return ast.Expr(build.call(build.name(PENDING)))


def lasting(placeholder: str, *arguments: ast.expr) -> ast.expr:
    """One that whoever builds a twin deals with, so that no step is taken back for it."""
    node = build.call(build.name(placeholder), *arguments)
    tag(node, placeholder)
    return node


def argument_of(placeholder: str, node: ast.AST | None) -> ast.expr | None:
    is_wanted = isinstance(node, ast.Call) and getattr(node.func, "id", None) == placeholder
    return node.args[0] if isinstance(node, ast.Call) and is_wanted else None


def awaiting(block: list[ast.stmt], loop: ast.stmt) -> list[ast.stmt]:
    """The placeholders that were left above the loop when its helpers were inlined."""
    above = reversed(block[: block.index(loop)])
    return list(takewhile(lambda s: isinstance(s, ast.Expr) and is_placeholder(s.value), above))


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


def _vector(machine: Machine, call: Call[Value]) -> Array | None:
    items = items_of(call["items"]) or ()
    types = {item.dtype.only if isinstance(item, Scalar) else None for item in items}
    dtype = types.pop() if len(types) == 1 else None
    return machine.allocate(dtypes.exactly(dtype), (fixed(len(items)),)) if dtype else None


def _tuple(machine: Machine, call: Call[Value]) -> Items | None:
    match call["vector"]:
        case Array(rank=1, shape=[length], dtype=dtype) if length.constant:
            return Items(tuple(machine.state.scalar(dtype) for _ in range(length.offset)))
    return None


def _row(path: str, rows: Sequence[Function]) -> Function:
    return replace(next(row for row in rows if path in row.paths), example=None)


def _lent(machine: Machine, call: Call[Value]) -> Value:
    effects = machine.effects
    array = _EMPTY.evaluate(machine, call)
    machine.effects = effects
    return array


_EMPTY = _row("numpy.empty", creation.ROWS)
ROWS = (
    replace(_row("numpy.dot", reductions.ROWS), names=PRODUCT, form=Product.BY_LOOPS),
    Function(BUFFER, _EMPTY.signature, _lent, reads="", cost=Cost.CHEAP),
    Function(HANDED, "a, /", lambda machine, call: call["a"], reads="", cost=Cost.CHEAP),
    Function(PENDING, "*", lambda machine, call: Nothing(), reads="", cost=Cost.CHEAP),
    Function(VECTOR, "items, /", _vector, reads="", form=Generate.ITEMS, cost=Cost.CHEAP),
    Function(TUPLE, "vector, /", _tuple, use=Use.ELEMENTS, cost=Cost.CHEAP),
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
