"""The value of a subscript: of an array, a shape, a tuple, or something unknown."""

from __future__ import annotations

import ast
from collections.abc import Callable

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, Affine
from kfix.facts.domain.indexing import Cut, NewAxis, Run, Selection, select, unclamped
from kfix.facts.domain.join import Join
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import RAISES, Effects, Point
from kfix.facts.domain.values import (
    Array,
    Items,
    Nothing,
    Scalar,
    ShapeOf,
    Unknown,
    Value,
    has_axes,
    items_of,
    may_be_record,
    size,
)
from kfix.facts.infer import containers
from kfix.syntax.tree import index_items

Evaluate = Callable[[ast.expr], Value]
Index = Point | Cut | NewAxis


def subscript(
    machine: Machine, base: Value, node: ast.Subscript, evaluate: Evaluate, loading: bool
) -> tuple[Value, Selection | None]:
    written = [_index(machine, item, evaluate) for item in index_items(node)]
    base = machine.state.refined(base)
    if isinstance(base, (Items, ShapeOf)):
        return _item(machine, base, written[0] if len(written) == 1 else None), None
    if containers.is_tuple(machine.state, base) and isinstance(node.slice, ast.Constant):
        step = node.slice.value
        if type(step) is int and (part := containers.part_of(machine.state, base, step)):
            return part, None
    several = isinstance(node.slice, ast.Tuple)
    has_slice = any(isinstance(index, Cut) for index in written)
    consumed = sum(isinstance(index, (Scalar, Cut)) or _has_axes(index) for index in written)
    array = None
    # CUDA has no lists or dicts. A tuple has no `size`, and a record takes no variable index.
    is_variable = consumed and not isinstance(node.slice, ast.Constant)
    is_sized = isinstance(base, Unknown) and base.identity in machine.sized and is_variable
    if (
        isinstance(base, Array)
        or (several and has_slice)
        or (machine.on_cuda and (several or is_sized))
    ):
        array = machine.must_be_array(base, consumed)
    elif isinstance(base, Unknown) and base.view and consumed:
        # A field has a constant index. A string has no stores, and CUDA has no strings.
        may_be_field = not several and getattr(written[0], "constant", None) is not None
        may_be_letter = not several and isinstance(node.ctx, ast.Load) and not machine.on_cuda
        if not (may_be_record(base) and (may_be_field or may_be_letter)):
            array = machine.must_be_array(base, consumed)
    if array is None:
        machine.read(machine.state.unknown() if isinstance(base, Scalar) else base)
        machine.note(RAISES)
        points = sum(not isinstance(index, Cut) for index in written)
        return Unknown(machine.state.symbols.fresh(), container=(base, points)), None
    indices = [plain for index in written if (plain := _plain(machine, index))]
    if len(indices) < len(written):
        return _gathered(machine, array, written), None
    selection = select(machine.state, array, indices)
    view = selection.view
    for pick in selection.picks:
        for limit in _clamps(pick.length) if isinstance(pick, Run) else ():
            machine.expect(limit)
    if view.shape:
        return view, selection
    if loading:
        machine.note(Effects(reads=frozenset({view.memory})))
    if view.tail:
        return Unknown(machine.state.symbols.fresh(), view), selection
    return machine.load(view), selection


def _clamps(length: Affine) -> list[Affine]:
    """The room that a slice's stop needs in order not to be cut short."""
    stops = (symbol for symbol, _ in unclamped(length).terms if symbol.kind == "min")
    return [stop.operands[1] - stop.operands[0] for stop in stops]


def _has_axes(index: Value | Cut) -> bool:
    return not isinstance(index, Cut) and has_axes(index)


def _index(machine: Machine, node: ast.expr, evaluate: Evaluate) -> Value | Cut:
    if not isinstance(node, ast.Slice):
        return evaluate(node)
    lower, upper, step = (
        _bound(machine, evaluate(part)) if part else None
        for part in (node.lower, node.upper, node.step)
    )
    if step is not None and not step.constant:
        machine.note(RAISES)
    return Cut(lower, upper, step or ONE)


def _bound(machine: Machine, value: Value) -> Affine | None:
    """A bound that may be None gets a symbol that is no integer's."""
    if isinstance(value, Nothing):
        return None
    if isinstance(value, Unknown) and (value.view or value.operands):
        value = machine.must_be_scalar(value)
    value = machine.must_hold(value, dtypes.WHOLE)
    if isinstance(value, Scalar) and value.number and value.dtype.options != {"bool"}:
        return value.number
    return machine.state.symbols.fresh().value


def _plain(machine: Machine, index: Value | Cut) -> Index | None:
    if isinstance(index, Scalar) and index.dtype.options != {"bool"}:
        return Point(index.number or machine.state.symbols.fresh().value)
    return NewAxis() if isinstance(index, Nothing) else index if isinstance(index, Cut) else None


def _gathered(machine: Machine, array: Array, written: list[Value | Cut]) -> Value:
    """An index that is, or may be, an array: the result may be a copy or a view."""
    vague = [index for index in written if not isinstance(index, (Cut, Scalar, Nothing))]
    machine.read(array, *vague)
    if len(vague) == 1 and isinstance(rows := vague[0], Array) and rows.rank == 1 and array.rank:
        is_simple = len(written) == 1 or (
            len(written) == array.rank
            and sum(isinstance(i, Scalar) for i in written) == array.rank - 1
        )
        if is_simple and rows.dtype.within(dtypes.INTEGERS):
            return machine.allocate(array.dtype, rows.shape + array.shape[len(written) :])
        if rows.dtype.only == "bool" and len(written) == 1:
            machine.are_equal(rows.shape[0], array.shape[0])
            machine.note(RAISES)
            return machine.allocate(array.dtype, (machine.some_extent(), *array.shape[1:]))
    machine.note(RAISES)
    return machine.state.unknown(vague[0] if vague else None)


def _constant_slice(cut: Cut) -> slice | None:
    bounds = [None if n is None else n.constant for n in (cut.lower, cut.upper)]
    is_constant = all(n is None or not n.terms for n in (cut.lower, cut.upper))
    return slice(*bounds) if is_constant and cut.step == ONE else None


def _item(machine: Machine, base: Items | ShapeOf, index: Value | Cut | None) -> Value:
    state = machine.state
    position = index.integer.constant if isinstance(index, Scalar) and index.integer else None
    if isinstance(base, ShapeOf) and position is not None and position >= 0:
        array = machine.must_be_array(base.array, position + 1)
        return size(array.shape[position]) if array else state.unknown()
    items = items_of(base)
    if items and position is not None and -len(items) <= position < len(items):
        return items[position]
    is_tuple = isinstance(base, Items) and not base.is_list
    if items and is_tuple and isinstance(index, Cut) and (part := _constant_slice(index)):
        return Items(items[part])
    number = index.integer if isinstance(index, Scalar) and items and is_tuple else None
    if not (
        number and state.is_nonnegative(number) and state.is_negative(number - len(items or ()))
    ):
        machine.note(RAISES)
    if isinstance(index, Scalar) and isinstance(base, ShapeOf):
        return size(machine.some_extent())
    if isinstance(index, Scalar) and items:
        merged = items[0]
        for item in items[1:]:
            merged = Join(state, state).value(merged, item)
        return merged
    return state.unknown()
