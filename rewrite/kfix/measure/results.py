"""What a measurement found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .plan import Target

Equality = Literal["same", "differs", "not checked"]
Speed = Literal["faster", "slower", "inconclusive", "not timed"]
CodeChange = Literal["fewer instructions", "more instructions", "as many instructions"]
TrafficChange = Literal["less memory traffic", "more memory traffic", "as much memory traffic"]
CLEAR_CHANGE = 1.25  # in a count of traffic; a smaller one leaves the decision to instructions
FLOAT_OPERATIONS = ("FFMA", "FMUL", "FADD", "DFMA", "DMUL", "DADD")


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
    threads: int = 1  # that a parallel loop could use


@dataclass(frozen=True)
class Pace:
    verdict: Speed
    reason: str | None = None
    timing: Timing | None = None


@dataclass(frozen=True)
class Allocations:
    """The arrays, containers and strings that one call of a CPU kernel makes, on each side."""

    before: int
    after: int


@dataclass(frozen=True)
class Loop:
    depth: int  # 1 for an outermost loop
    instructions: int  # its own, without those of nested loops
    unroll: int  # iterations of the source loop in one iteration of this one
    aside: bool = False  # it only tallies, with atomics, what the loop around it works out
    line: int | None = None  # in the source of its side
    float_operations: tuple[int, ...] = ()  # its own, in the order of FLOAT_OPERATIONS

    @property
    def per_iteration(self) -> float:
        return self.instructions / self.unroll

    @property
    def float_operations_per_iteration(self) -> dict[str, float]:
        counts = zip(FLOAT_OPERATIONS, self.float_operations, strict=False)
        return {name: count / self.unroll for name, count in counts if count}


@dataclass(frozen=True)
class Traffic:
    """What the first blocks of a launch ask of global memory, counted on the CPU."""

    threads: int
    requests: int  # loads and stores, each by a whole warp
    sectors: int  # of 32 bytes, summed over the requests
    loads: int
    stores: int
    atomics: int
    colliding_atomics: int  # those on an element that an earlier one updated

    @property
    def sectors_per_request(self) -> float:
        return self.sectors / max(self.requests, 1)

    def counts(self) -> dict[str, int]:
        return {
            "sectors": self.sectors,
            "global accesses": self.loads + self.stores + self.atomics,
            "colliding atomics": self.colliding_atomics,
        }


@dataclass(frozen=True)
class MachineCode:
    """Static counts from a CUDA kernel's SASS, and those of one launch where they are known."""

    instructions: int
    registers: int
    fp64: int
    loops: tuple[Loop, ...]
    division_calls: int = 0  # to the subroutines for 64-bit integer `//` and `%`
    float_operations: tuple[int, ...] = ()
    stack_bytes: int = 0
    shared_bytes: int = 0  # static
    occupancy: float | None = None  # the share of a multiprocessor's warps that can be resident
    traffic: Traffic | None = None

    @property
    def hot_loop(self) -> Loop | None:
        """The loop that does the main work: the deepest, and the longest of those."""
        working = (loop for loop in self.loops if not loop.aside)
        return max(working, key=lambda loop: (loop.depth, loop.instructions), default=None)

    def per_iteration(self) -> dict[int, float]:
        """For each depth, the longest loop there; the others are mostly unrolling remainders."""
        ordered = sorted(self.loops, key=lambda loop: (loop.depth, loop.instructions))
        return {loop.depth: loop.per_iteration for loop in ordered}


@dataclass(frozen=True)
class CodeComparison:
    arch: int
    before: MachineCode
    after: MachineCode

    def criteria(self) -> dict[str, tuple[float, float]]:
        """Each count before and after, the weightiest first."""
        before, after = self.before, self.after
        total = before.instructions, after.instructions
        first: dict[str, tuple[float, float]] = {"instructions in all": total}
        if before.hot_loop and after.hot_loop:
            first = {"the hot loop": (before.hot_loop.per_iteration, after.hot_loop.per_iteration)}
        return first | {
            "FP64 instructions": (before.fp64, after.fp64),
            "division calls": (before.division_calls, after.division_calls),
            "registers": (before.registers, after.registers),
            "instructions in all": total,
        }

    @property
    def decided_by(self) -> str | None:
        """The first of the criteria on which the two sides differ."""
        return next((name for name, (old, new) in self.criteria().items() if old != new), None)

    @property
    def verdict(self) -> CodeChange:
        if self.decided_by is None:
            return "as many instructions"
        old, new = self.criteria()[self.decided_by]
        return "fewer instructions" if new < old else "more instructions"

    def traffic_counts(self) -> dict[str, tuple[int, int]]:
        """Each before and after; none if either side's were not counted."""
        before, after = self.before.traffic, self.after.traffic
        if not (before and after):
            return {}
        return {name: (old, after.counts()[name]) for name, old in before.counts().items()}

    @property
    def traffic_verdict(self) -> TrafficChange | None:
        """A clear rise in any count outweighs a fall in another."""
        if not (self.before.traffic and (pairs := self.traffic_counts().values())):
            return None
        few = self.before.traffic.threads / 32  # one for each warp is no clear change
        if any(new > old * CLEAR_CHANGE + few for old, new in pairs):
            return "more memory traffic"
        if any(old > new * CLEAR_CHANGE + few for old, new in pairs):
            return "less memory traffic"
        return "as much memory traffic"

    @property
    def loses_occupancy(self) -> bool:
        """By more than the weightiest count of instructions gains."""
        if not (self.before.occupancy and self.after.occupancy is not None):
            return False
        old, new = next(iter(self.criteria().values()))
        kept = self.after.occupancy / self.before.occupancy
        return kept < 1 and kept * old < new

    @property
    def judgement(self) -> str:
        """What decides between the sides: memory traffic, then occupancy, then instructions."""
        if self.traffic_verdict and self.traffic_verdict != "as much memory traffic":
            return self.traffic_verdict
        if self.loses_occupancy:
            return "lower occupancy"
        if CodeComparison(self.arch, self.after, self.before).loses_occupancy:
            return "higher occupancy"
        return self.verdict

    @property
    def largest_gain(self) -> float:
        """The factor by which a count falls, at most. Registers matter only for occupancy."""
        counts = {**self.criteria(), **self.traffic_counts()}
        counts["registers"] = self.after.occupancy or 1, self.before.occupancy or 1
        return max(old / new if new else 1 + old for old, new in counts.values())

    @property
    def is_better(self) -> bool:
        return self.judgement in ("less memory traffic", "higher occupancy", "fewer instructions")

    @property
    def is_worse(self) -> bool:
        return self.judgement in ("more memory traffic", "lower occupancy", "more instructions")


@dataclass(frozen=True)
class CallResult:
    arguments: str  # for people: "float64[1000, 3], 5"
    check: Check
    pace: Pace
    code: CodeComparison | None = None
    allocations: Allocations | None = None


@dataclass(frozen=True)
class TrialResult:
    """One candidate rewrite of a kernel, against the original."""

    check: Check
    pace: Pace
    calls: tuple[CallResult, ...] = ()  # smallest first
    allocations: Allocations | None = None  # of the call that `pace` is of, or the largest

    @property
    def code(self) -> CodeComparison | None:
        """Of a CUDA kernel's largest launch."""
        return next((call.code for call in reversed(self.calls) if call.code), None)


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
    device: str | None = None  # the GPU that a CUDA kernel ran on; None if it ran on the CPU
    allocations: Allocations | None = None  # of the call that `pace` is of, or the largest


@dataclass(frozen=True)
class BenchReport:
    kernels: tuple[KernelResult, ...]  # those that the rewrite affects
    tolerance: float
    warnings: tuple[str, ...] = ()

    @property
    def differs(self) -> bool:
        return any(kernel.check.verdict == "differs" for kernel in self.kernels)
