"""The methods, subscripts and operators of a list that compiled code made."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence

from kfix.facts.domain import dtypes
from kfix.facts.domain.elements import NextItem, elements_of
from kfix.facts.domain.indexing import Cut
from kfix.facts.domain.item_types import ANY_ITEM, ItemType, ListType, either, is_numbers
from kfix.facts.domain.lists import kept, new_list, type_of, type_of_each
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES, Effects
from kfix.facts.domain.values import Items, Nothing, Scalar, Value, list_of
from kfix.facts.structure.frame import Frame

_METHODS = "append insert extend pop remove reverse sort clear index count copy"
METHODS = frozenset(_METHODS.split())
_NEW_LIST = Effects(raises=True, costly=True, array_steps=1)


def as_list(machine: Machine, value: Value) -> ListType | None:
    """Also for a list as it is written."""
    is_written = isinstance(value, Items) and value.is_list
    return list_of(kept(machine.state, value) if is_written else value)


def method(
    machine: Machine, frame: Frame, items: ListType, name: str, arguments: Sequence[Value]
) -> Value:
    state = machine.state
    match name, arguments:
        case ("append", [item]) | ("insert", [Scalar(), item]):
            put(machine, frame, items, item)
        case "extend", [source]:
            extend(machine, frame, items, source)
        case "pop", [] | [Scalar()]:
            machine.note(RAISES)
            _change(machine, frame, items)
            return machine.lists.item(state, items)
        case ("sort" | "reverse" | "clear", []) | ("remove", [_]):
            _compare(machine, items, arguments)
            _change(machine, frame, items)
        case "index" | "count", [_]:
            _compare(machine, items, arguments)
            return state.scalar(dtypes.INT64)
        case "copy", []:
            return _joined(machine, items)
        case _:
            return machine.anything()
    return Nothing()


def put(machine: Machine, frame: Frame, items: ListType, value: Value) -> None:
    item = type_of(machine.state, value)
    if _has_unknown_part(item):  # it may be a record, which is copied from its array
        machine.read(machine.state.unknown())
    is_passed = not all(isinstance(root, tuple) for root in items.memory.roots)
    if is_passed:  # the caller hears only of writes, and so must know the new item's type already
        known = machine.lists.item_type(items) or ANY_ITEM
        is_followed = is_numbers(known) and either(known, item) == known
    else:
        is_followed = is_numbers(item) or isinstance(value, Scalar) or not machine.lists.are_lost
    machine.lists.add(items, item)
    _change(machine, frame, items)
    if not is_followed:
        machine.anything()


def extend(machine: Machine, frame: Frame, items: ListType, source: Value) -> None:
    item = elements_of(machine, source)
    put(machine, frame, items, item() if item else machine.anything())


def _has_unknown_part(item: ItemType) -> bool:
    return any(map(_has_unknown_part, item)) if isinstance(item, tuple) else item == ANY_ITEM


def _change(machine: Machine, frame: Frame, items: ListType) -> None:
    """What a callee does to a list of its own is hidden from its caller, and so is its order."""
    is_hidden = bool(frame.identity) and all(map(frame.has_made, items.memory.roots))
    machine.read_list(items)
    machine.note(Effects(writes=frozenset({items.memory}), ordered=not is_hidden, costly=True))


def _compare(machine: Machine, items: ListType, others: Sequence[Value]) -> None:
    machine.read_list(items)
    machine.read(machine.lists.item(machine.state, items), *others)
    machine.note(RAISES | COSTLY)


def selected(machine: Machine, items: ListType, index: Value | Cut, loading: bool) -> Value | None:
    """None if the index may be a number or a slice."""
    if not isinstance(index, (Scalar, Cut)):
        return None
    machine.read_list(items)
    machine.note(RAISES)
    if not loading:
        return machine.state.unknown()
    is_slice = isinstance(index, Cut)
    return _joined(machine, items) if is_slice else machine.lists.item(machine.state, items)


def operation(machine: Machine, operator: ast.AST, operands: Sequence[Value]) -> Value | None:
    """`a + b` and `[x] * n`."""
    lists = [items for operand in operands if (items := as_list(machine, operand))]
    is_repeated = isinstance(operator, ast.Mult) and any(
        isinstance(each, Scalar) for each in operands
    )
    is_joined = isinstance(operator, ast.Add) and len(lists) == 2
    return _joined(machine, *lists) if lists and (is_repeated or is_joined) else None


def _joined(machine: Machine, *sources: ListType) -> Value:
    item: ItemType | None = None
    for items in sources:
        machine.read_list(items)
        item = either(item, machine.lists.item_type(items))
    if item and _has_unknown_part(item):
        machine.read(machine.state.unknown())
    machine.note(_NEW_LIST)
    return new_list(machine.state, machine.site, item, None)


def collected(machine: Machine, site: Hashable, item: NextItem, is_sorted: bool) -> Value:
    """`list(...)` or `sorted(...)`."""
    start = machine.state.symbols.fresh()
    with machine.perhaps():
        each = item()
        item_type = type_of_each(machine.state, each, start)
    if is_sorted:
        machine.read(each)
    machine.note(_NEW_LIST)
    return new_list(machine.state, site, item_type, None)
