"""What holds for a set of calls, in a form that stays small however many are folded in."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .observations import Form, KernelSeen, Quantity

# An argument's dtype and shape, and its value if it is an integer. None for anything else.
Argument = tuple[str, tuple[int, ...], int | None] | None


@dataclass
class CallFacts:
    forms: dict[str, set[Form]]  # each parameter's dtypes and ranks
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
        forms: dict[str, set[Form]] = {}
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
            {name: forms | other.forms.get(name, {None}) for name, forms in self.forms.items()},
            ranges,
            self.sample,
            list(groups.values()),
            self.overlapping | other.overlapping,
            self.strided | other.strided,
            max(self.most_threads, other.most_threads),
        )

    def seen(self, calls: int, seconds: float) -> KernelSeen:
        differences = {
            (first, second): self.sample[first] - self.sample[second]
            for group in self.in_step
            for first, second in itertools.combinations(group, 2)
        }
        overlapping, strided = frozenset(map(frozenset, self.overlapping)), frozenset(self.strided)
        return KernelSeen(
            calls,
            seconds,
            self.forms,
            self.ranges,
            differences,
            overlapping,
            strided,
            self.most_threads,
        )
