"""The calls that the workload's processes recorded, and the choice of which to replay."""

import pickle
from collections import defaultdict
from dataclasses import dataclass

from .journal import Journal

OVER_BUDGET = "a call did not fit the recording budget"


@dataclass(frozen=True)
class RecordedCall:
    kernel: list[int]  # the file's place in the plan, and the kernel's place in the file
    variant: int  # a factory makes several kernels from one definition
    signature: str
    size: list[int]  # elements, then the magnitude of integer arguments
    description: str
    arguments_file: str
    program_file: str
    reaches: list[list[int]]  # the other planned kernels that it refers to
    python: str
    raised: str | None = None  # the type of the exception that the workload saw


def read_calls(recording: Journal, kernel: list[int]) -> list[RecordedCall]:
    """The smallest and largest call of each signature over all processes, smallest first."""
    latest = {}  # a larger call overwrites the file of the one that it displaces
    for entry in recording.read("call"):
        call = RecordedCall(**entry["call"])
        if call.kernel == kernel:
            latest[call.arguments_file] = call
    groups = defaultdict(list)
    for call in latest.values():
        groups[call.variant, call.signature].append(call)
    kept = []
    for group in groups.values():
        group.sort(key=lambda call: call.size)
        kept += [group[0], group[-1]] if len(group) > 1 else group
    return sorted(kept, key=lambda call: call.size)


def read_surroundings(call: RecordedCall) -> tuple[list[str], dict[str, str]]:
    """The module search path and Numba's settings in the process that made the call."""
    with open(call.program_file, "rb") as file:
        path, settings = pickle.load(file)
    return path, settings


def read_omissions(recording: Journal, kernel: list[int]) -> list[str]:
    """Why some of this kernel's calls were not recorded."""
    entries = recording.read("omission")
    return list(dict.fromkeys(entry["text"] for entry in entries if entry["kernel"] == kernel))
