"""What holds for all the calls of a kernel, as facts on entry to it."""

from __future__ import annotations

from functools import cached_property
from itertools import combinations

from kfix.conditions.memory import Aligned, Apart
from kfix.conditions.sizes import at_least, at_most, differ_by, exactly
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Symbols
from kfix.facts.domain.state import State, Traits
from kfix.facts.domain.values import Array
from kfix.measure.observations import KernelSeen


class Observed:
    def __init__(self, seen: KernelSeen) -> None:
        self._seen = seen
        self.ranges, self.overlapping, self.identical = (
            seen.ranges,
            seen.overlapping,
            seen.identical,
        )

    def has_type(self, name: str, required: Traits) -> bool:
        own = next(p for p in self._seen.parameters if p.name == name)
        return (
            own.kind != "other"
            and (own.kind == "scalar" or not required.is_scalar)
            and (own.kind == "array" or not required.is_array)
            and (own.ranks == {required.min_rank} or not required.rank_is_exact)
            and (own.dtypes <= required.options or required.options == dtypes.ALL)
            and (name not in self._seen.strided or not required.is_row_major)
        )

    @cached_property
    def state(self) -> State:
        """Of a kernel of which nothing else is known."""
        state = State(Symbols())
        for parameter in self._seen.parameters:
            state = state.with_parameter(parameter.name)
        return self.assumed(state)

    def assumed(self, entry: State) -> State:
        """A kernel's state on entry, given all of this."""
        state, seen = entry, self._seen
        for parameter in seen.parameters:
            if parameter.kind != "other":
                traits = Traits(
                    is_scalar=parameter.kind == "scalar",
                    is_array=parameter.kind == "array",
                    min_rank=min(parameter.ranks),
                    rank_is_exact=len(parameter.ranks) == 1,
                    options=parameter.dtypes & dtypes.ALL or dtypes.ALL,
                    is_row_major=parameter.name not in seen.strided,
                )
                state = state.learning(entry.identity_of(parameter.name), traits)
        for (a, b), difference in seen.differences.items():
            state = differ_by(a, b, difference).assumed(state)
        for quantity, (low, high) in self.ranges.items():
            if low == high:
                state = exactly(quantity, low).assumed(state)
            else:
                state = at_most(quantity, high).assumed(at_least(quantity, low).assumed(state))
        arrays = [p.name for p in seen.parameters if isinstance(state.get(p.name), Array)]
        for pair in combinations(arrays, 2):
            if strongest := next(
                (c for c in (Apart(*pair), Aligned(*pair)) if c.holds(self)), None
            ):
                state = strongest.assumed(state)
        return state
