"""`kfix inspect`: record the workload, then have a child compile and read each called kernel."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .child.forked import CAN_FORK
from .errors import BenchError
from .given_signatures import GIVEN, workloads_for
from .inspection_results import (
    LANGUAGES,
    Build,
    Compiled,
    InspectedKernel,
    InspectionReport,
    Language,
    Skipped,
)
from .plan import BenchOptions, FileUnderTest, Workload
from .process import unwinding_on_termination
from .recordings import RecordedCall, read_calls, read_omissions
from .replay import Job
from .workload import run_workload, workload_command
from .workspace import CHILD_PACKAGE, Workspace, open_workspace

Key = tuple[int, int]

_NEVER_CALLED = "never called; add a call to the workload, or use --signature"
_BEHIND_FAILURE = "called only by a kernel that was not inspected"


@dataclass(frozen=True)
class InspectOptions:
    rewritten: bool = False  # compile the rewrite too
    language: Language | None = None  # keep the code, in this language
    signatures: tuple[str, ...] = ()  # "name(types)"; they take the place of the workload
    left_out: frozenset[Key] = frozenset()  # a file's place in the plan, and a kernel's in it


@dataclass
class _Gathered:
    """One signature of one kernel, over all the calls that compiled it."""

    sides: dict[str, Compiled] = field(default_factory=dict)
    callers: list[str] = field(default_factory=list)
    is_compared: bool = False

    def add(self, side: str, compiled: Compiled, *, is_entry: bool) -> None:
        """Compile times are those of a call from Python where there is one; marks add up."""
        known = self.sides.get(side, compiled)
        kept, other = (compiled, known) if is_entry or not known.is_used else (known, compiled)
        taken = {(mark.line, mark.kind) for mark in kept.marks}
        marks = [*kept.marks, *(m for m in other.marks if (m.line, m.kind) not in taken)]
        self.sides[side] = replace(kept, marks=tuple(sorted(marks, key=lambda mark: mark.line)))


def inspect(
    files: Sequence[FileUnderTest],
    workload: Workload,
    wanted: InspectOptions,
    options: BenchOptions,
    progress: Callable[[str], None],
) -> InspectionReport:
    """Raises BenchError if the workload fails. With no kernel in the files, it is not run."""
    if wanted.signatures and (workload.calls or workload.command):
        raise BenchError("--signature takes the place of the workload: give one or the other")
    runs = workloads_for(wanted.signatures, files) or [(files, workload)]
    commands = [workload_command(named, run, options) for named, run in runs]
    if sum(len(file.kernels) for file in files) == len(wanted.left_out):
        return InspectionReport((), language=wanted.language)
    # The recorder keeps the calls of changed kernels only.
    planned = [
        replace(file, kernels=tuple(replace(kernel, changed=True) for kernel in file.kernels))
        for file in files
    ]
    with unwinding_on_termination(), open_workspace(planned, options) as workspace:
        warnings = [
            warning
            for command in commands
            for warning in run_workload(command, workspace, options.timeout, progress)
        ]
        survey = _Survey(files, workspace, wanted, options)
        survey.run(progress)
        return InspectionReport(
            tuple(survey.kernels()),
            tuple(survey.skipped()),
            tuple(dict.fromkeys(warnings + survey.warnings)),
            wanted.language,
        )


class _Survey:
    def __init__(
        self,
        files: Sequence[FileUnderTest],
        workspace: Workspace,
        wanted: InspectOptions,
        options: BenchOptions,
    ) -> None:
        self._files, self._workspace, self._wanted = files, workspace, wanted
        self._timeout = options.timeout
        self._kernels = {
            (f, k): kernel for f, file in enumerate(files) for k, kernel in enumerate(file.kernels)
        }
        self._gathered: dict[Key, dict[str | None, _Gathered]] = {}
        self._failures: dict[Key, list[str]] = {}
        self._cut_off: set[Key] = set()
        self.warnings: list[str] = []

    def run(self, progress: Callable[[str], None]) -> None:
        called = [(key, calls) for key in self._kernels if (calls := self._calls(key))]
        for number, (key, calls) in enumerate(called, 1):
            label = f"[{number}/{len(called)}] {self._kernels[key].name}"
            self._inspect(key, calls, _labelled(progress, label))

    def kernels(self) -> Iterator[InspectedKernel]:
        for key, signatures in sorted(self._gathered.items()):
            kernel = self._kernels[key]
            for signature, gathered in () if key in self._wanted.left_out else signatures.items():
                yield InspectedKernel(
                    self._files[key[0]].path,
                    kernel.name,
                    kernel.first_line,
                    kernel.target,
                    signature,
                    tuple(dict.fromkeys(gathered.callers)),
                    gathered.sides.get("original"),
                    gathered.sides.get("rewrite"),
                    gathered.is_compared,
                )

    def skipped(self) -> Iterator[Skipped]:
        for key, kernel in self._kernels.items():
            place = self._files[key[0]].path, kernel.name, kernel.first_line
            omissions = read_omissions(self._workspace.recording, list(key))
            failures = self._failures.get(key, [])
            yield from (Skipped(*place, reason, failed=True) for reason in failures)
            yield from (Skipped(*place, reason) for reason in omissions)
            is_wanted = not self._wanted.signatures and key not in self._wanted.left_out
            if is_wanted and not (key in self._gathered or failures or omissions):
                yield Skipped(*place, _BEHIND_FAILURE if key in self._cut_off else _NEVER_CALLED)

    def _calls(self, key: Key) -> list[RecordedCall]:
        """One of each signature."""
        calls = read_calls(self._workspace.recording, list(key))
        if key in self._wanted.left_out:  # but it may be the way to a callee that is wanted
            calls = [c for c in calls if {tuple(k) for k in c.reaches} - self._wanted.left_out]
        if self._wanted.signatures:  # not those that importing the file made
            calls = [call for call in calls if GIVEN in call.description]
        return list({(c.variant, c.signature): c for c in reversed(calls)}.values())[::-1]

    def _inspect(
        self, key: Key, calls: list[RecordedCall], progress: Callable[[str], None]
    ) -> None:
        reached = [key, *((f, k) for call in calls for f, k in call.reaches)]
        differs = self._wanted.rewritten and any(self._kernels[k].changed for k in reached)
        sides = ["original", "rewrite"] if differs else ["original"]
        language, target = self._wanted.language, self._kernels[key].target
        if language and language not in LANGUAGES[target]:
            choice = ", ".join(LANGUAGES[target])
            self.warnings.append(
                f"a {target.upper()} kernel has no {language}; --show takes {choice}"
            )
        groups = [sides] if CAN_FORK else [[side] for side in sides]
        jobs = {Job("inspect", calls, self._workspace, progress): group for group in groups}
        problems = [problem for job, group in jobs.items() for problem in self._compile(job, group)]
        self._gather(key, list(jobs))
        self._failures[key] = list(dict.fromkeys(problems))
        self._cut_off.update(reached if problems else ())

    def _compile(self, job: Job, sides: list[str]) -> list[str]:
        """Returns the problems."""
        mishap = job.run(self._timeout, self._wanted.language or "", *sides, entry="inspection.job")
        problems = [entry["text"] for entry in job.journal.read("problem")]
        return problems + ([mishap.check.reason] if mishap else [])

    def _gather(self, key: Key, jobs: Sequence[Job]) -> None:
        name = self._kernels[key].name
        self.warnings += [
            f"{name}: {entry['text']}" for job in jobs for entry in job.journal.read("warning")
        ]
        finished = {entry["side"]: job.folder for job in jobs for entry in job.journal.read("side")}
        for side, folder in finished.items():
            for build in _read_builds(folder / side):
                signatures = self._gathered.setdefault(build.key, {})
                gathered = signatures.setdefault(build.signature, _Gathered())
                gathered.add(side, build.compiled, is_entry=build.is_entry)
                gathered.callers += [name] * (not build.is_entry)
                gathered.is_compared |= "rewrite" in finished


def _labelled(progress: Callable[[str], None], label: str) -> Callable[[str], None]:
    return lambda text: progress(f"{label}: {text}")


def _read_builds(path: Path) -> list[Build]:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return super().find_class(module.replace(CHILD_PACKAGE, __package__), name)

    with path.open("rb") as file:
        builds: list[Build] = Unpickler(file).load()
    return builds
