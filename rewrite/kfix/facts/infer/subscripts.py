"""The value of a subscript: of an array, a shape, a tuple, or something unknown."""

from __future__ import annotations

import ast
from collections.abc import Callable

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, ZERO, Affine
from kfix.facts.domain.elements import one_of
from kfix.facts.domain.indexing import Cut, NewAxis, Run, Selection, select, unclamped
from kfix.facts.domain.lists import kept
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
    list_of,
    may_be_record,
    size,
)
from kfix.facts.infer import containers, list_code
from kfix.syntax.tree import index_items

Evaluate = Callable[[ast.expr], Value]
Index = Point | Cut | NewAxis


def subscript(
    machine: Machine, base: Value, node: ast.Subscript, evaluate: Evaluate, loading: bool
) -> tuple[Value, Selection | None]:
    site = machine.site
    written = [_index(machine, item, evaluate) for item in index_items(node)]
    base = machine.state.refined(base)
    if (items := list_of(base)) and len(written) == 1:
        machine.site = site
        if item := list_code.selected(machine, items, written[0], loading):
            return item, None
    if loading and not written and (number := machine.unwrapped(base, from_numpy=True)):
        return number, None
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
        is_read = isinstance(node.ctx, ast.Load)  # a rule would misread any other target
        spelt = _spelt_out(machine, array, node, written) if is_read else None
        if spelt is not None:
            return _loaded(machine, select(machine.state, array, spelt).view), None
        return _gathered(machine, array, written, is_read), None
    selection = select(machine.state, array, indices)
    view = selection.view
    for pick in selection.picks:
        for limit in (*_signs(pick), *_clamps(pick.length)) if isinstance(pick, Run) else ():
            machine.expect(limit)
    if view.shape:
        return view, selection
    if loading:
        machine.note(Effects(reads=frozenset({view.memory})))
    if view.tail:
        return Unknown(machine.state.symbols.fresh(), view), selection
    return machine.load(view), selection


def flat_item(machine: Machine, array: Array, node: ast.Subscript, evaluate: Evaluate) -> Value:
    """`array.flat[k]`."""
    indices = [_index(machine, item, evaluate) for item in index_items(node)]
    machine.read(array, *(index for index in indices if not isinstance(index, Cut)))
    machine.note(RAISES)
    is_element = len(indices) == 1 and isinstance(indices[0], Scalar)
    if is_element and isinstance(node.ctx, ast.Load):
        return machine.state.scalar(array.dtype, from_numpy=True)
    return machine.state.unknown()


def _spelt_out(
    machine: Machine, array: Array, node: ast.Subscript, written: list[Value | Cut]
) -> list[Index] | None:
    """The indices that `...` or a tuple of integers stands for."""
    only, indices = written[0], list[Index]()
    if isinstance(only, Items) and not (only.is_list or written[1:]):
        points = (_plain(machine, item) for item in only.values if isinstance(item, Scalar))
        indices += filter(None, points)
        return indices if array.rank and len(indices) == len(only.values) <= array.rank else None
    dots = [n for n, item in enumerate(index_items(node)) if getattr(item, "value", None) is ...]
    others = [index for n, index in enumerate(written) if n not in dots]
    indices += filter(None, (_plain(machine, index) for index in others))
    spare = (array.rank or 0) - sum(not isinstance(index, NewAxis) for index in indices)
    if len(dots) != 1 or len(indices) < len(others) or spare < 1:
        return None
    return [*indices[: dots[0]], *[Cut()] * spare, *indices[dots[0] :]]


def _loaded(machine: Machine, view: Array) -> Value:
    """No selection shows the indices, so nothing may take them to be in bounds."""
    machine.note(RAISES)
    if view.shape:
        return view
    machine.note(Effects(reads=frozenset({view.memory})))
    return machine.load(view)


def _signs(run: Run) -> list[Affine]:
    """A bound such as `n - 2` is meant to count from the start, or else from the end."""
    symbols = (symbol for part in (run.start, unclamped(run.length)) for symbol, _ in part.terms)
    bounds = dict.fromkeys(symbol.operands[0] for symbol in symbols if symbol.kind == "slice-bound")
    return [side for bound in bounds for side in (bound, bound * -1 - 1)]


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
    """A bound that may be None gets a symbol that is no integer's. Numba cuts a float short."""
    if isinstance(value, Nothing):
        return None
    if isinstance(value, Unknown) and (value.view or value.operands):
        value = machine.must_be_scalar(value)
    value = machine.must_hold(value, dtypes.REAL)
    if isinstance(value, Scalar) and value.number and value.dtype.options != {"bool"}:
        return value.number
    return machine.state.symbols.fresh().value


def _plain(machine: Machine, index: Value | Cut) -> Index | None:
    if isinstance(index, Scalar) and index.dtype.options != {"bool"}:
        return Point(index.number or machine.state.symbols.fresh().value)
    return NewAxis() if isinstance(index, Nothing) else index if isinstance(index, Cut) else None


def _gathered(machine: Machine, array: Array, written: list[Value | Cut], is_read: bool) -> Value:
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
    if is_read and array.rank and (shape := _gathered_shape(machine, array, written)):
        return machine.allocate(array.dtype, shape)
    return machine.state.unknown(vague[0] if vague else None)


def _gathered_shape(
    machine: Machine, array: Array, written: list[Value | Cut]
) -> tuple[Affine, ...] | None:
    """Numba gives a mask of several axes, and `None` beside an array, other ranks than NumPy."""
    picked: list[tuple[Affine, ...]] = []
    for index in written:
        if isinstance(index, Array) and index.rank and "bool" not in index.dtype.options:
            picked.append(index.shape)
        elif isinstance(index, Array) and index.rank == 1:
            picked.append((machine.some_extent(),))
        elif not isinstance(_plain(machine, index), (Cut, Point)):
            return None
    if not picked or len(written) > len(array.shape):
        return None
    cuts = [index if isinstance(index, Cut) else Point(ZERO) for index in written]
    rest = select(machine.state, array, cuts).view.shape
    places = [n for n, index in enumerate(written) if not isinstance(index, Cut)]
    are_adjacent = places[-1] - places[0] < len(places)
    if are_adjacent and all(shape == picked[0] for shape in picked):
        return rest[: places[0]] + picked[0] + rest[places[0] :]
    return tuple(machine.some_extent() for _ in range(len(rest) + max(map(len, picked))))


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
    if (
        items
        and (is_tuple or isinstance(base, ShapeOf))
        and isinstance(index, Cut)
        and (part := _constant_slice(index))
    ):
        return Items(items[part])
    number = index.integer if isinstance(index, Scalar) and items and is_tuple else None
    if not (
        number and state.is_nonnegative(number) and state.is_negative(number - len(items or ()))
    ):
        machine.note(RAISES)
    if isinstance(index, Scalar) and isinstance(base, ShapeOf):
        return size(machine.some_extent())
    if isinstance(index, Scalar) and items:
        return one_of(state, [kept(state, item) for item in items])
    return state.unknown(base.array if isinstance(base, ShapeOf) else None)
