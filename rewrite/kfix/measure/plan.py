"""What to measure, with which workload, and within which limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Target = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class KernelUnderTest:
    name: str  # __qualname__
    first_line: int  # co_firstlineno in the original: the first decorator's line, if any
    target: Target
    changed: bool  # it, or a kernel that it calls, was rewritten
    rounding: bool  # compare within the tolerance, not bit for bit


@dataclass(frozen=True)
class FileUnderTest:
    path: Path
    rewritten: bytes
    kernels: tuple[KernelUnderTest, ...]


@dataclass(frozen=True)
class Workload:
    """Expressions to evaluate in the file, or a command. With neither, the file is a script."""

    calls: tuple[str, ...] = ()
    command: tuple[str, ...] = ()


@dataclass(frozen=True)
class BenchOptions:
    tolerance: float = 1e-5  # as a share of an output's largest finite magnitude
    timeout: float = 600  # seconds, for the workload and for each kernel's replay
    arch: int = 90  # the card to compile CUDA kernels for: 90 is sm_90
    python: str | None = None  # runs `calls` or the script; found automatically when None
    memory_budget: int = 512 * 2**20  # bytes of recorded arguments, over all kernels
    rewritten_is_earlier: bool = False  # so it is the original, and the file itself the rewrite
    launch_seconds: float = 3  # CPU time for one CUDA launch, after which its grid is cut short
