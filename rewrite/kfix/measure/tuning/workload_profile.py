"""Adds up what the workload's processes observed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

from ..call_facts import CallFacts
from ..observations import KernelSeen
from ..workspace import Workspace
from .tally import Tally, read_tally


@dataclass(frozen=True)
class Profile:
    seen: dict[tuple[int, int], KernelSeen]
    seconds: float  # the workload's, without start-up, imports, compilation and recording
    compile_seconds: float


def read_profile(workspace: Workspace, began: float, ended: float) -> Profile:
    by_kernel, by_process = defaultdict(list), defaultdict(list)
    for path in sorted(workspace.tallies.iterdir()):
        if tally := read_tally(path):
            file, kernel, process = path.name.split("-")
            by_kernel[int(file), int(kernel)].append(tally)
            by_process[process].append(tally)
    # Processes may have run side by side, so only the busiest is sure to have held up the run.
    overhead = max((sum(t.overhead for t in own) for own in by_process.values()), default=0)
    in_kernels = max((sum(t.seconds for t in own) for own in by_process.values()), default=0)
    recording = workspace.recording
    compiling, importing, waiting = (
        [(entry["start"], entry["end"]) for entry in recording.read(kind)]
        for kind in ("compilation", "import", "head start")
    )
    starts, ends = ([e["time"] for e in recording.read(f"process {k}")] for k in ("began", "ended"))
    if len(starts) == len(ends) == 1:  # else other programs may have run before or after Python
        began, ended = starts[0], ends[0]
    running = ended - began - _covered([*compiling, *importing, *waiting]) - overhead
    seen = {key: _kernel_seen(by_kernel[key]) for key in sorted(by_kernel)}
    return Profile(seen, max(running, in_kernels), _covered(compiling))


def _kernel_seen(tallies: Sequence[Tally]) -> KernelSeen:
    facts = reduce(CallFacts.merged, (tally.facts for tally in tallies))
    return facts.seen(sum(t.calls for t in tallies), sum(t.seconds for t in tallies))


def _covered(spans: Iterable[tuple[float, float]]) -> float:
    """The length of the spans' union."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total
