"""What tuning found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kfix.measure.results import Allocations, Check, CodeComparison, Pace
from kfix.results import FileResult, Finding


def without_referral(reason: str) -> str:
    """A refusal may end by saying what `tune` could do, which `tune` itself must not."""
    return re.sub(r"[,;] (which )?`kfix tune` .*", "", reason)


@dataclass(frozen=True)
class CostlyLine:
    """A statement of the original, with its share of the kernel's time."""

    line: int
    code: str
    share: float


@dataclass(frozen=True)
class Unlock:
    """What an allowance that was not given would add."""

    allowance: str
    rules: tuple[str, ...]
    gain: float | None  # in all, where it was timed


@dataclass(frozen=True)
class KernelTuning:
    """For a kernel that the workload called from Python, with all the kernels that it calls."""

    path: str
    name: str
    calls: int
    seconds: float
    check: Check | None  # None if nothing changed
    pace: Pace | None
    rules: tuple[str, ...]
    preconditions: Mapping[str, str]  # in words, for each kernel that got some
    note: str | None
    found_bug: bool  # a change that should have been exact was not
    code: CodeComparison | None = None  # of a CUDA kernel
    allocations: Allocations | None = None  # of a CPU kernel
    costliest: CostlyLine | None = None
    tried: tuple[str, ...] = ()  # the rules of candidates that were not kept
    obstacles: tuple[Finding, ...] = ()  # refusals, those on the costliest lines first
    unlocks: tuple[Unlock, ...] = ()
    is_plain: bool = False  # it has no changes but those of plain kfix

    @property
    def gain(self) -> float | None:
        return self.pace.timing.speedup.median if self.pace and self.pace.timing else None


@dataclass(frozen=True)
class TuneReport:
    files: tuple[FileResult, ...]
    kernels: tuple[KernelTuning, ...]
    seconds: float  # of the workload, less start-up, imports and compilation
    warnings: tuple[str, ...]
    compile_seconds: float = 0.0
    uncached: tuple[str, ...] = ()  # kernels that Python called, and that have no `cache=True`
    untried: tuple[str, ...] = ()  # kernels left as they are, though plain kfix would change them

    @property
    def seconds_saved(self) -> float:
        """Estimated from each kernel's time in the workload and its gain on the replayed calls."""
        return sum(k.seconds - k.seconds / (k.gain or 1) for k in self.kernels)

    @property
    def gain(self) -> float:
        return (
            self.seconds / (self.seconds - self.seconds_saved)
            if self.seconds > self.seconds_saved
            else 1.0
        )

    @property
    def gain_in_kernels(self) -> float:
        total = sum(kernel.seconds for kernel in self.kernels)
        return total / (total - self.seconds_saved) if total else 1.0
