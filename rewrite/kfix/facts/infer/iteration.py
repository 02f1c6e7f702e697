"""What a loop gets on each iteration, unless it counts through a range."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import LARGEST_SIZE
from kfix.facts.domain.elements import NextItem, elements_of
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import RAISES
from kfix.facts.domain.values import (
    Array,
    Items,
    Library,
    Scalar,
    ShapeOf,
    Unknown,
    Value,
    integer_of,
    items_of,
    list_of,
    size,
)
from kfix.facts.infer.containers import is_tuple, part_of
from kfix.facts.infer.ranges import iterations_of

Values = Mapping[ast.AST, Value]


def item_of(machine: Machine, node: ast.expr, values: Values) -> NextItem:
    """`node` has just been evaluated."""
    source = values[node]
    if array := flattened(node, values):
        return _each_element(machine, array)
    if item := _of_iterator(machine, node, values) or elements_of(machine, source):
        return item
    machine.anything()  # it may be a generator, or walk arrays as it goes
    return lambda: Unknown(machine.state.symbols.fresh(), container=(source, 1))


def flattened(node: ast.expr, values: Values) -> Array | None:
    """The `x` of `x.flat`."""
    is_flat = isinstance(node, ast.Attribute) and node.attr == "flat"
    array = values.get(node.value) if isinstance(node, ast.Attribute) and is_flat else None
    return array if isinstance(array, Array) else None


def _of_iterator(machine: Machine, call: ast.expr, values: Values) -> NextItem | None:
    if not isinstance(call, ast.Call) or call.keywords:
        return None
    function, walked = values.get(call.func), call.args
    if not isinstance(function, Library) or any(isinstance(n, ast.Starred) for n in walked):
        return None
    given = [machine.state.refined(values[argument]) for argument in walked]
    match function.path, given:
        case "builtins.enumerate", [_, *start] if not start[1:]:
            return _pairs(_counts(machine, start), item_of(machine, walked[0], values))
        case "builtins.zip", [_, *_]:
            return _pairs(*(item_of(machine, argument, values) for argument in walked))
        case "builtins.range", _ if iterations := iterations_of(machine, call, values):
            return lambda: iterations.variable(machine)
        case "numpy.ndindex", [first, *rest]:
            lengths = (None if rest else items_of(first)) or given
            if all(isinstance(length, Scalar) for length in lengths):
                return _pairs(*[_counts(machine)] * len(lengths))
            return lambda: machine.state.unknown(getattr(first, "array", first))
        case "numpy.ndenumerate", [Array() as array]:
            index = _pairs(*[_counts(machine)] * len(array.shape))
            place = (lambda: machine.state.unknown(array)) if array.tail else index
            return _pairs(place, _each_element(machine, array))
    return None


def _pairs(*parts: NextItem) -> NextItem:
    return lambda: Items(tuple(part() for part in parts))


def _counts(machine: Machine, start: Sequence[Value] = ()) -> NextItem:
    first = getattr(start[0], "constant", None) if start else 0
    if type(first) is int and abs(first) < LARGEST_SIZE and all(map(integer_of, start)):
        return lambda: size(machine.some_extent() + first)
    return lambda: machine.state.scalar(dtypes.INT64)


def _each_element(machine: Machine, array: Array) -> NextItem:
    machine.read(array)
    return lambda: machine.state.scalar(array.dtype, from_numpy=True)


def unpacked(machine: Machine, value: Value, parts: Sequence[ast.expr]) -> Sequence[Value]:
    """What each target of `a, b = value` gets."""
    is_plain = not any(isinstance(part, ast.Starred) for part in parts)
    if is_plain:
        if isinstance(value, ShapeOf):
            value = ShapeOf(machine.must_be_array(value.array, len(parts), True) or value.array)
        if len(items := items_of(value) or ()) == len(parts):
            return items
        if is_tuple(machine.state, value):
            return [part_of(machine.state, value, n) or value for n in range(len(parts))]
    machine.read(value)
    machine.run_through(value)
    machine.note(RAISES)
    is_sequence = (isinstance(value, Array) and value.rank) or list_of(value)
    if is_plain and is_sequence and (item := elements_of(machine, value)):
        return [item() for _ in parts]
    return [Unknown(machine.state.symbols.fresh(), container=(value, 1)) for _ in parts]
