"""What the compiler made of each kernel."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .plan import Target
from .results import MachineCode

Language = Literal["llvm", "asm", "ptx", "sass"]
LANGUAGES: dict[Target, tuple[Language, ...]] = {
    "cpu": ("llvm", "asm"),
    "cuda": ("llvm", "ptx", "sass"),
}

MarkKind = Literal[
    "allocation",
    "refcount",
    "call",
    "not-vectorised",
    "vectorised",
    "float64",
    "float-integer",
    "non-contiguous",
    "parallel",
    "not-parallel",
    "serial",
    "fused",
    "hoisted",
    "division",
    "loop",
    "traffic",
]
# What keeps a loop scalar.
Obstacle = Literal[
    "allocation", "call", "zero-check", "exit", "reduction", "maths", "indirect", "other"
]


@dataclass(frozen=True)
class Mark:
    line: int  # where its statement starts
    kind: MarkKind
    text: str
    obstacle: Obstacle | None = None
    related: tuple[int, ...] = ()  # other lines of the file at which a rewrite could answer it


@dataclass(frozen=True)
class PassTime:
    name: str
    seconds: float
    nested: tuple[tuple[str, float], ...] = ()  # what was compiled meanwhile, longest first


@dataclass(frozen=True)
class NativeParameter:
    argument: str  # the Python parameter; empty for those that the calling convention adds
    part: str  # "shape[0]"; empty for a whole scalar
    type: str  # as the LLVM IR or the PTX declares it
    used: bool

    @property
    def name(self) -> str:
        dot = "." * bool(self.argument and self.part and not self.part.startswith("["))
        return f"{self.argument}{dot}{self.part}"


@dataclass(frozen=True)
class CudaCounts:
    arch: int
    code: MachineCode
    spill_bytes: int  # stored and loaded


@dataclass(frozen=True)
class Compiled:
    """One side of one kernel. One that Numba inlined from source has only source and marks."""

    first_line: int
    source: tuple[str, ...]
    marks: tuple[Mark, ...]
    returns: str | None = None
    compile_seconds: float | None = None  # with all that was compiled on its behalf
    passes: tuple[PassTime, ...] = ()  # longest first
    cached: bool = False  # it has `cache=True`
    is_used: bool = True  # False if its callers compiled it but kept none of its code
    parameters: tuple[NativeParameter, ...] = ()
    counts: CudaCounts | None = None
    code: str | None = None  # in the language that was asked for


@dataclass(frozen=True)
class Build:
    """What a child has to say of one kernel, among those that one call compiled."""

    key: tuple[int, int]  # the file's place in the plan, and the kernel's place in the file
    signature: str | None
    is_entry: bool  # as opposed to a callee
    compiled: Compiled


@dataclass(frozen=True)
class InspectedKernel:
    path: Path
    name: str
    line: int
    target: Target
    signature: str | None  # None if Numba inlined its source instead of compiling it
    called_by: tuple[str, ...]  # empty if only Python calls it
    original: Compiled | None  # None if only the rewrite compiles this signature
    rewritten: Compiled | None = None
    is_compared: bool = False  # so that no `rewritten` means that the rewrite does without it


@dataclass(frozen=True)
class Skipped:
    path: Path
    name: str
    line: int
    reason: str
    failed: bool = False  # as opposed to never being called


@dataclass(frozen=True)
class InspectionReport:
    kernels: tuple[InspectedKernel, ...]
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()
    language: Language | None = None

    @property
    def failed(self) -> bool:
        return any(skipped.failed for skipped in self.skipped)
