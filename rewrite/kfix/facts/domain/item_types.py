"""What all the items of a list have in common."""

from __future__ import annotations

from typing import Literal

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.memory import Memory


@immutable
class NumberType:
    options: frozenset[str]
    from_numpy: bool


@immutable
class ArrayType:
    options: frozenset[str]
    lengths: tuple[Affine | None, ...]  # None where they may differ
    memory: Memory  # its roots, and a window if an item may be part of an array
    may_be_column_major: bool


@immutable
class ListType:
    """A list that compiled code made. `Lists` knows what has been put in it since."""

    memory: Memory  # of the list itself; its roots are the places that may have made it
    item: ItemType | None  # None if it was made empty
    length: Affine | None = None  # only until it has a name, since it can change from then on
    is_final: bool = False  # nothing can be put in it


ItemType = NumberType | ArrayType | ListType | tuple["ItemType", ...] | Literal["any"]
ANY_ITEM: ItemType = "any"


def either(a: ItemType | None, b: ItemType | None) -> ItemType | None:
    return united(a, b) if a and b else a or b


def united(a: ItemType, b: ItemType) -> ItemType:
    match a, b:
        case NumberType(), NumberType():
            dtype = dtypes.merged(DType(a.options), DType(b.options))
            return NumberType(dtype.options, a.from_numpy and b.from_numpy)
        case ArrayType(), ArrayType() if len(a.lengths) == len(b.lengths):
            pairs = zip(a.lengths, b.lengths, strict=True)
            return ArrayType(
                a.options | b.options,
                tuple(one if one == other else None for one, other in pairs),
                _either_memory(a.memory, b.memory),
                a.may_be_column_major or b.may_be_column_major,
            )
        case ListType(), ListType():
            return either_list(a, b)
        case tuple(), tuple() if len(a) == len(b):
            return tuple(map(united, a, b))
    return ANY_ITEM


def either_list(a: ListType, b: ListType) -> ListType:
    return ListType(_either_memory(a.memory, b.memory), either(a.item, b.item))


def _either_memory(a: Memory, b: Memory) -> Memory:
    return Memory(a.roots | b.roots, window=a.window or b.window)


def is_numbers(item: ItemType) -> bool:
    """Whether it refers to no memory."""
    return all(map(is_numbers, item)) if isinstance(item, tuple) else isinstance(item, NumberType)
