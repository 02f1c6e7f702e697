"""What is put in the lists of one function.

Numba gives a list one type for its whole life, so an `append` also widens the items that were read
before it. The function is therefore run again if a list turns out wider than it was taken to be.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import reduce

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, Symbol, Symbols
from kfix.facts.domain.item_types import ANY_ITEM, ArrayType, ItemType, ListType, NumberType, either
from kfix.facts.domain.memory import Memory, Span
from kfix.facts.domain.state import State
from kfix.facts.domain.values import (
    UNKNOWN_ORDER,
    Array,
    Items,
    Scalar,
    ShapeOf,
    Unknown,
    Value,
    items_of,
    list_of,
    may_be_record,
)

_DEEPEST = 4  # lists in lists
_MOST_RUNS = 4


class Lists:
    def __init__(self, symbols: Symbols) -> None:
        self.are_lost = False  # code that is not followed may have put anything in any of them
        self.start = symbols.fresh()  # older symbols mean the same all through the function
        self._added: dict[Hashable, ItemType | None] = {}  # by the place that made the list
        self._taken: dict[Hashable, ItemType | None] = {}  # as it was when first read in this run
        self._runs = 0

    def item_type(self, items: ListType) -> ItemType | None:
        if items.length is not None or items.is_final:
            return items.item
        if self.are_lost:
            return ANY_ITEM
        for root in items.memory.roots:
            self._taken.setdefault(root, self._added.get(root))
        return self._so_far(items)

    def item(self, state: State, items: ListType) -> Value:
        return value_of(state, self.item_type(items))

    def add(self, items: ListType, item: ItemType | None) -> None:
        """A list that may come from two places has one type, and so have both."""
        widened = _without_lengths_since(self.start, either(self._so_far(items), item))
        self._added |= dict.fromkeys(items.memory.roots, widened)

    def _so_far(self, items: ListType) -> ItemType | None:
        return reduce(either, map(self._added.get, items.memory.roots), items.item)

    def need_another_run(self) -> bool:
        """To be asked after each run of the function."""
        taken, self._taken = self._taken, {}
        is_outdated = any(self.are_lost or self._added.get(r) != t for r, t in taken.items())
        self._runs += 1
        self.are_lost |= is_outdated and self._runs >= _MOST_RUNS
        return is_outdated

    def handed_over(self, value: Value) -> Value:
        """For another function, which does not know what this one has added."""
        if isinstance(value, Items):
            return replace(value, values=tuple(map(self.handed_over, value.values)))
        if isinstance(value, Unknown) and value.as_list:
            return replace(value, as_list=self._completed_list(value.as_list, 0))
        return value

    def _completed_list(self, items: ListType, depth: int) -> ListType:
        return ListType(items.memory, self._completed(self.item_type(items) or ANY_ITEM, depth + 1))

    def _completed(self, item: ItemType, depth: int) -> ItemType:
        if isinstance(item, tuple):
            return tuple(self._completed(part, depth) for part in item)
        if isinstance(item, ListType):
            return self._completed_list(item, depth) if depth < _DEEPEST else ANY_ITEM
        return item


def new_list(state: State, site: Hashable, item: ItemType | None, length: Affine | None) -> Unknown:
    identity = state.symbols.fresh()
    made = ListType(Memory(frozenset({site})), item, length or state.extent(identity, 0))
    return Unknown(identity, as_list=made)


def kept(state: State, value: Value) -> Value:
    """A list can change once it has a name."""
    if isinstance(value, Items):
        if not value.is_list:
            return replace(value, values=tuple(kept(state, item) for item in value.values))
        item = reduce(either, (type_of(state, item) for item in value.values), None)
        value = new_list(state, value.site, item, None)
    if isinstance(value, Unknown) and value.as_list and value.as_list.length is not None:
        return replace(value, as_list=replace(value.as_list, length=None))
    return value


def holds_list(value: Value) -> bool:
    return any(map(holds_list, value.values)) if isinstance(value, Items) else bool(list_of(value))


def type_of(state: State, value: Value) -> ItemType:
    match value := state.refined(kept(state, value)):
        case Scalar() if not may_be_record(value):
            return NumberType(value.dtype.options, value.from_numpy)
        case Array() if value.rank:
            memory = Memory(value.memory.roots, window=(Span(),) if value.memory.window else ())
            return ArrayType(value.dtype.options, value.shape, memory, bool(value.column_major))
        case Items() | ShapeOf() if parts := items_of(value):
            return tuple(type_of(state, part) for part in parts)
    return list_of(value) or ANY_ITEM


def type_of_each(state: State, value: Value, start: Symbol) -> ItemType | None:
    """Of all the values that code gives which has run again and again since `start` was made."""
    return _without_lengths_since(start, type_of(state, value))


def _without_lengths_since(start: Symbol, item: ItemType | None) -> ItemType | None:
    def is_older(symbol: Symbol) -> bool:
        whole = symbol.parts[0] if symbol.kind == "extent" else symbol
        return isinstance(whole, Symbol) and whole.serial < start.serial

    match item:
        case ArrayType(lengths=lengths):
            steady = (n if n and all(is_older(s) for s, _ in n.terms) else None for n in lengths)
            return replace(item, lengths=tuple(steady))
        case ListType():
            return ListType(item.memory, _without_lengths_since(start, item.item))
        case tuple():
            return tuple(_without_lengths_since(start, part) or ANY_ITEM for part in item)
    return item


def value_of(state: State, item: ItemType | None) -> Value:
    """Of which nothing else is known."""
    symbols = state.symbols
    match item:
        case NumberType():
            return state.scalar(dtypes.DType(item.options), item.from_numpy)
        case ArrayType():
            shape = tuple(n or state.extent(symbols.fresh(), 0) for n in item.lengths)
            memory = replace(item.memory, frame=symbols.fresh())
            order = UNKNOWN_ORDER if item.may_be_column_major else frozenset()
            return state.array(Array(dtypes.DType(item.options), shape, memory, None, order))
        case ListType():
            return Unknown(symbols.fresh(), as_list=item)
        case tuple():
            return Items(tuple(value_of(state, part) for part in item))
    return state.unknown()
