"""What a measurement found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .plan import Target

Equality = Literal["same", "differs", "not checked"]
Speed = Literal["faster", "slower", "inconclusive", "not timed"]
CodeChange = Literal["fewer instructions", "more instructions", "as many instructions"]


@dataclass(frozen=True)
class Check:
    verdict: Equality
    reason: str | None = None  # for "same", any limit on what was checked
    error: float | None = None  # largest relative error, where a tolerance applied


@dataclass(frozen=True)
class Ratio:
    """A median of paired time ratios, with its 95% interval."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Timing:
    seconds_before: float
    seconds_after: float
    speedup: Ratio
    control: Ratio  # the original against itself
    rounds: int


@dataclass(frozen=True)
class Pace:
    verdict: Speed
    reason: str | None = None
    timing: Timing | None = None


@dataclass(frozen=True)
class Loop:
    depth: int  # 1 for an outermost loop
    instructions: int  # its own, without those of nested loops
    unroll: int  # a guess

    @property
    def per_iteration(self) -> float:
        return self.instructions / self.unroll


@dataclass(frozen=True)
class MachineCode:
    """Static counts from a CUDA kernel's SASS."""

    instructions: int
    registers: int
    fp64: int
    loops: tuple[Loop, ...]

    def per_iteration(self) -> dict[int, float]:
        """For each depth, the longest loop there; the others are mostly unrolling remainders."""
        ordered = sorted(self.loops, key=lambda loop: (loop.depth, loop.instructions))
        return {loop.depth: loop.per_iteration for loop in ordered}


@dataclass(frozen=True)
class CodeComparison:
    arch: int
    before: MachineCode
    after: MachineCode

    @property
    def verdict(self) -> CodeChange:
        """Judged by the loops, from the innermost outwards, and then by the total."""
        before, after = self.before.per_iteration(), self.after.per_iteration()
        loops = list(zip(reversed(before.values()), reversed(after.values()), strict=False))
        old, new = zip(*loops, (self.before.instructions, self.after.instructions), strict=True)
        if new == old:
            return "as many instructions"
        return "fewer instructions" if new < old else "more instructions"


@dataclass(frozen=True)
class CallResult:
    arguments: str  # for people: "float64[1000, 3], 5"
    check: Check
    pace: Pace
    code: CodeComparison | None = None


@dataclass(frozen=True)
class TrialResult:
    """One candidate rewrite of a kernel, against the original."""

    check: Check
    pace: Pace
    calls: tuple[CallResult, ...] = ()  # smallest first


@dataclass(frozen=True)
class KernelResult:
    path: Path
    name: str
    line: int
    target: Target
    check: Check
    pace: Pace
    calls: tuple[CallResult, ...] = ()
    compile_seconds_before: float | None = None
    compile_seconds_after: float | None = None
    code: CodeComparison | None = None  # of the largest launch
    called_by: tuple[str, ...] = ()  # replayed kernels that refer to this one


@dataclass(frozen=True)
class BenchReport:
    kernels: tuple[KernelResult, ...]  # those that the rewrite affects
    tolerance: float
    warnings: tuple[str, ...] = ()

    @property
    def differs(self) -> bool:
        return any(kernel.check.verdict == "differs" for kernel in self.kernels)
