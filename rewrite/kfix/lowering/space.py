"""The elements that a statement goes over, and which of its operands they share."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from kfix.facts.domain.affine import Affine, fixed
from kfix.lowering.operands import Operand
from kfix.lowering.terms import (
    ListedTerm,
    OperationTerm,
    Position,
    ScalarTerm,
    StoredTerm,
    Term,
    ViewTerm,
)

SHORT = 4  # elements that still read well written out
MOST_UNROLLED = 9
TOO_SHORT_TO_VECTORISE = 8
TOO_SHORT_FOR_THREADS = 64


def element_count(shape: Sequence[Affine]) -> int | None:
    lengths = [length.constant for length in shape]
    return None if None in lengths else prod(length or 0 for length in lengths)


def is_short(shape: Sequence[Affine], limit: int = SHORT) -> bool:
    return 0 < (element_count(shape) or 0) <= limit


def every_position(shape: Sequence[Affine]) -> list[list[Position]]:
    indices = product(*(range(length.offset) for length in shape))
    return [[Position(None, fixed(index)) for index in at] for at in indices]


def views_in(*terms: Term) -> list[ViewTerm]:
    return [part for term in terms for part in term.walk() if isinstance(part, ViewTerm)]


def is_worth_hoisting(operand: Operand, shape: Sequence[Affine]) -> bool:
    """A load in a long loop is repeated after every store that might have changed it."""
    effects = operand.effects
    return effects.costly or (bool(effects.reads) and not is_short(shape, TOO_SHORT_TO_VECTORISE))


def listed_operands(term: Term) -> list[Operand]:
    """The items of `np.array([...])` that one element each will use."""
    if isinstance(term, ListedTerm):
        return [item.operand for item in term.items] if term.items[1:] else []
    parts = term.parts if isinstance(term, (OperationTerm, StoredTerm)) else ()
    return [item for part in parts if part.shape == term.shape for item in listed_operands(part)]


def is_uniform(term: Term) -> bool:
    plain = (ScalarTerm, ListedTerm, StoredTerm, OperationTerm)
    return not term.must_unroll and all(isinstance(part, plain) for part in term.walk())
