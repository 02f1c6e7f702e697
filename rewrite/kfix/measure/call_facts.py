"""What holds for a set of calls, in a form that stays small however many are folded in."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .observations import ParameterKind, ParameterSeen, Quantity

# An argument's dtype and shape, and its value if it is an integer. None for anything else.
Argument = tuple[str, tuple[int, ...], int | None] | None


@dataclass
class CallFacts:
    forms: dict[str, set[tuple[str, int] | None]]  # each parameter's dtypes and ranks
    ranges: dict[Quantity, tuple[int, int]]
    sample: dict[Quantity, int]  # the values in one of the calls
    in_step: list[list[Quantity]]  # groups whose members always differed as they do in `sample`
    overlapping: set[tuple[str, str]]
    strided: set[str]
    most_threads: int = 0

    @classmethod
    def of_call(
        cls,
        names: Sequence[str],
        arguments: Sequence[Argument],
        overlapping: Iterable[tuple[str, str]],
        strided: Iterable[str] = (),
        most_threads: int = 0,
    ) -> "CallFacts":
        forms: dict[str, set[tuple[str, int] | None]] = {}
        sample: dict[Quantity, int] = {}
        for name, argument in zip(names, arguments, strict=True):
            if argument is None:
                forms[name] = {None}
                continue
            dtype, shape, value = argument
            forms[name] = {(dtype, len(shape))}
            for axis, extent in enumerate(shape):
                sample[name, axis] = extent
            if value is not None:
                sample[name, None] = value
        ranges = {quantity: (value, value) for quantity, value in sample.items()}
        in_step = [list(sample)]
        return cls(forms, ranges, sample, in_step, set(overlapping), set(strided), most_threads)

    def merged(self, other: "CallFacts") -> "CallFacts":
        """What holds for the calls of both."""
        ranges = {
            quantity: (min(low, theirs[0]), max(high, theirs[1]))
            for quantity, (low, high) in self.ranges.items()
            if (theirs := other.ranges.get(quantity))
        }
        their_groups = {q: number for number, group in enumerate(other.in_step) for q in group}
        groups = defaultdict(list)
        for number, group in enumerate(self.in_step):
            for quantity in group:
                if quantity in their_groups:
                    shift = self.sample[quantity] - other.sample[quantity]
                    groups[number, their_groups[quantity], shift].append(quantity)
        return CallFacts(
            {name: forms | other.forms[name] for name, forms in self.forms.items()},
            ranges,
            self.sample,
            list(groups.values()),
            self.overlapping | other.overlapping,
            self.strided | other.strided,
            max(self.most_threads, other.most_threads),
        )

    def parameters(self) -> tuple[ParameterSeen, ...]:
        return tuple(_parameter(name, forms) for name, forms in self.forms.items())

    def differences(self) -> dict[tuple[Quantity, Quantity], int]:
        return {
            (first, second): self.sample[first] - self.sample[second]
            for group in self.in_step
            for first, second in itertools.combinations(group, 2)
        }


def _parameter(name: str, forms: set[tuple[str, int] | None]) -> ParameterSeen:
    ranks = frozenset(form[1] for form in forms if form)
    if None in forms or (0 in ranks and len(ranks) > 1):
        return ParameterSeen(name, "other", frozenset(), frozenset())
    kind: ParameterKind = "scalar" if 0 in ranks else "array"
    return ParameterSeen(name, kind, ranks, frozenset(form[0] for form in forms if form))
