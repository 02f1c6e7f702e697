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
from kfix.measure.observations import KernelSeen


def conditions_held(seen: KernelSeen, on_cuda: bool) -> list[Condition]:
    """Relations between lengths come later, and only where the code has them."""
    observed = Observed(seen)
    return [condition for condition in _considered(seen, on_cuda) if condition.holds(observed)]


def _considered(seen: KernelSeen, on_cuda: bool) -> Iterator[Condition]:
    for parameter in seen.parameters:
        path = parameter.name
        if parameter.kind == "array":
            yield Rank(path, min(parameter.ranks))
            yield from (DTypeFamily(path, letter) for letter in FAMILIES)
            yield HasDType(path, min(parameter.dtypes))
            if min(parameter.ranks) > 1 and not on_cuda:  # there, an array has no `flags`
                yield CContiguous(path)
        elif parameter.kind == "scalar":
            # None names one type: callers pass `2` for `2.0`, and NumPy's scalars for Python's.
            yield from (IsScalar(path), IsReal(path))
            if parameter.dtypes <= dtypes.REAL:
                yield IsInteger(path)
    for quantity, (low, _) in seen.ranges.items():
        if on_cuda and quantity[1] is None and low >= 0:
            yield from (at_least(quantity, 0), at_least(quantity, 1), Fits32Bits(quantity[0]))
    arrays = [parameter.name for parameter in seen.parameters if parameter.kind == "array"]
    for pair in combinations(arrays, 2):
        yield from (Aligned(*pair), Apart(*pair))
