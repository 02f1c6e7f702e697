"""What the review formats are made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kfix.errors import InputError
from kfix.results import FileResult, KernelSummary

_RESULTS = {"same": "Results are the same on the recorded calls.", "differs": "Results differ."}


@dataclass(frozen=True)
class Evidence:
    """What was measured of one kernel, in words. What was not is empty."""

    results: str
    speed: str
    speedup: str = ""
    time_per_call: str = ""
    compile_time: str = ""
    details: Sequence[str] = ()

    @property
    def differs(self) -> bool:
        return self.results == "differs"

    @property
    def is_slower(self) -> bool:
        return self.speed == "slower"

    @property
    def sentence(self) -> str:
        results = _RESULTS.get(self.results, f"Results were {self.results}.")
        if not self.speedup:
            return results
        return f"{results} Timing: {self.speed}, {self.speedup}, {self.time_per_call} a call."


@dataclass(frozen=True)
class Review:
    files: Sequence[FileResult]
    errors: Sequence[InputError] = ()
    explain: bool = False
    written: bool = False
    command: str = "kfix"
    evidence: Mapping[tuple[str, int], Evidence] = field(default_factory=dict)  # by path and line
    notes: Sequence[str] = ()
    against: str | None = None  # the files hold someone's edit, and were compared with this
    earlier: Mapping[str, FileResult] = field(default_factory=dict)  # by path, with `against`

    def evidence_for(self, result: FileResult, kernel: KernelSummary) -> Evidence | None:
        return self.evidence.get((result.path, kernel.line))
