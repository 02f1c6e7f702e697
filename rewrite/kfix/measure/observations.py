"""What held for every call that a workload made to a kernel from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

ParameterKind = Literal["array", "scalar", "other"]
# (parameter, axis) for an array's extent; (parameter, None) for an integer scalar's value.
Quantity = tuple[str, int | None]
KernelName = tuple[str, str]  # the real path of its file, and its `__qualname__`


@dataclass(frozen=True)
class CompiledSignature:
    """One that the workload had Numba compile, for a call from Python or from a kernel."""

    kernel: KernelName
    forms: tuple[tuple[str, int] | None, ...]  # each dtype and rank; None for any other type
    pickled: str  # Numba's types, in hexadecimal; empty if they cannot be pickled


@dataclass(frozen=True)
class ParameterSeen:
    name: str
    kind: ParameterKind  # "other" unless always a plain numeric array, or always a number
    ranks: frozenset[int]  # {0} for a scalar; empty for "other"
    dtypes: frozenset[str]  # NumPy names, as Numba types the values; empty for "other"


@dataclass(frozen=True)
class KernelSeen:
    calls: int
    seconds: float  # inside the kernel, compilation excluded
    parameters: tuple[ParameterSeen, ...]
    ranges: Mapping[Quantity, tuple[int, int]]  # least and greatest, of those in every call
    differences: Mapping[tuple[Quantity, Quantity], int]  # a - b where constant; a comes first
    overlapping: frozenset[frozenset[str]]  # pairs of arrays whose address ranges ever met
    strided: frozenset[str] = frozenset()  # arrays that were not always C-contiguous
    most_threads: int = 0  # the largest `gridsize` along any axis; 0 for a CPU kernel
    identical: frozenset[frozenset[str]] = frozenset()  # pairs that may be one and the same view
