"""The conditions that `tune` starts from: all that every call kept to, and a kernel can test."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from itertools import combinations

from kfix.conditions.condition import Condition
from kfix.conditions.memory import Aligned, Apart
from kfix.conditions.observed import Observed
from kfix.conditions.sizes import Fits32Bits, at_least
from kfix.conditions.types import (
    FLOAT_OR_INTEGER,
    CContiguous,
    DTypeFamily,
    HasDType,
    HasNoAxes,
    IsInstance,
    IsInteger,
    IsReal,
    IsScalar,
    IsSigned,
    IsSignedInteger,
    IsTuple,
    Rank,
)
from kfix.facts.domain import dtypes
from kfix.facts.domain.argument_type import ANY_TYPE
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.hazards import writes_own_arrays_only
from kfix.facts.quirks.literal_pruning import isinstance_may_prune
from kfix.facts.quirks.unbound_variables import unbound_reads
from kfix.facts.uses.order import combined_effects
from kfix.syntax.tree import walk
from kfix.tune.seen import with_type


def conditions_held(seen: Observed, on_cuda: bool) -> list[Condition]:
    """Relations between lengths come later, and only where the code has them."""
    return [condition for condition in _considered(seen, on_cuda) if condition.holds(seen)]


def can_take_isinstance(seen: Observed, facts: KernelFacts) -> bool:
    """Beside a variable that may be unbound, Numba compiles none."""
    if unbound_reads(facts):
        return False
    typed = partial(
        KernelFacts, facts.program, facts.kernel, facts.function, supposing=seen.assumed
    )
    return not (isinstance_may_prune(facts) and isinstance_may_prune(typed()))


def with_parts_in_use(seen: Observed, facts: KernelFacts) -> Observed:
    """A part of a tuple is worth a test only by a name that the file's kernels may read it by."""
    parts = [path for path in seen.types if path.steps]
    nodes = [n for k in facts.program.reached_from(facts.kernel) for n in walk(k.node) if parts]
    fields = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    named = {part.whole for part in parts if part.steps[-1] in fields}
    may_be_misread = bool(parts) and facts.may_be_parallel and _writes_arguments(seen, facts)
    for part in parts:
        step = part.steps[-1]
        is_read = step in fields if isinstance(step, str) else part.whole not in named
        is_in_doubt = may_be_misread and not seen.type_at(part).is_scalar
        if part in seen.types and (not is_read or is_in_doubt):
            seen = with_type(seen, part, ANY_TYPE)
    return seen


def _writes_arguments(seen: Observed, facts: KernelFacts) -> bool:
    """Numba's parallel passes do not see what an item of a tuple overlaps."""
    typed = KernelFacts(facts.program, facts.kernel, facts.function, supposing=seen.assumed)
    effects = combined_effects(typed, typed.function.body)
    return not writes_own_arrays_only(typed, effects)


def _considered(seen: Observed, on_cuda: bool) -> Iterator[Condition]:
    for path, known in seen.types.items():
        if known.is_tuple and not on_cuda:
            yield IsTuple(path)
        elif known.class_name:
            yield IsInstance(path, known.class_name)
        elif known.is_array:
            yield Rank(path, known.min_rank)
            if not on_cuda and known.options & dtypes.FLOATS:  # callers pass `[2, 1]` for floats
                yield DTypeFamily(path, FLOAT_OR_INTEGER)
            if not (on_cuda and known.options & dtypes.FLOATS):
                yield IsSigned(path)
            yield from (DTypeFamily(path, letters) for letters in ("f", "iu"))
            yield HasDType(path, min(known.options))
            if known.min_rank > 1 and not on_cuda:  # there, an array has no `flags`
                yield CContiguous(path)
        elif known.is_scalar:
            # None names one type: callers pass `2` for `2.0`, and NumPy's scalars for Python's.
            yield from (IsScalar(path), IsReal(path))
            if known.options <= dtypes.REAL:
                yield IsInteger(path)
        elif known.has_no_axes and not on_cuda:
            yield from (HasNoAxes(path), IsReal(path))
    yield from (IsSignedInteger(path) for path in seen.types if not on_cuda)
    for quantity, (low, _) in seen.ranges.items():
        if on_cuda and not quantity.is_length and low >= 0:
            yield from (at_least(quantity, 0), at_least(quantity, 1), Fits32Bits(quantity.path))
    arrays = [path for path, known in seen.types.items() if known.is_array]
    for pair in combinations(arrays, 2):
        yield from (Aligned(*pair), Apart(*pair))
