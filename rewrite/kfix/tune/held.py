"""The conditions that `tune` starts from: all that every call kept to, and a kernel can test."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from kfix.conditions.condition import Condition
from kfix.conditions.memory import Aligned, Apart
from kfix.conditions.observed import Observed
from kfix.conditions.sizes import Fits32Bits, at_least
from kfix.conditions.types import (
    FAMILIES,
    CContiguous,
    DTypeFamily,
    HasDType,
    IsInteger,
    IsReal,
    IsScalar,
    Rank,
)
from kfix.facts.domain import dtypes


def conditions_held(seen: Observed, on_cuda: bool) -> list[Condition]:
    """Relations between lengths come later, and only where the code has them."""
    return [condition for condition in _considered(seen, on_cuda) if condition.holds(seen)]


def _considered(seen: Observed, on_cuda: bool) -> Iterator[Condition]:
    for path, known in seen.types.items():
        if known.is_array:
            yield Rank(path, known.min_rank)
            yield from (DTypeFamily(path, letter) for letter in FAMILIES)
            yield HasDType(path, min(known.options))
            if known.min_rank > 1 and not on_cuda:  # there, an array has no `flags`
                yield CContiguous(path)
        elif known.is_scalar:
            # None names one type: callers pass `2` for `2.0`, and NumPy's scalars for Python's.
            yield from (IsScalar(path), IsReal(path))
            if known.options <= dtypes.REAL:
                yield IsInteger(path)
    for quantity, (low, _) in seen.ranges.items():
        if on_cuda and not quantity.is_length and low >= 0:
            yield from (at_least(quantity, 0), at_least(quantity, 1), Fits32Bits(quantity.path))
    arrays = [path for path, known in seen.types.items() if known.is_array]
    for pair in combinations(arrays, 2):
        yield from (Aligned(*pair), Apart(*pair))
