"""Has a child replay one kernel's calls, and turns what it said, or how it died, into results."""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .journal import Entry, Journal
from .plan import BenchOptions
from .process import Child, Exit
from .recordings import RecordedCall
from .results import (
    Allocations,
    CallResult,
    Check,
    CodeComparison,
    Loop,
    MachineCode,
    Pace,
    Ratio,
    Timing,
    Traffic,
)
from .workspace import CHILD_PACKAGE, Workspace


@dataclass(frozen=True)
class Replay:
    calls: tuple[CallResult, ...]
    compile_seconds_before: float | None
    compile_seconds_after: float | None
    warnings: tuple[str, ...]
    device: str | None = None


def replay_kernel(
    calls: Sequence[RecordedCall],
    workspace: Workspace,
    options: BenchOptions,
    progress: Callable[[str], None],
) -> Replay:
    deadline = time.monotonic() + options.timeout
    job = Job("compare", calls, workspace, progress)
    mishap = job.run(options.timeout)
    results = job.results(mishap)
    before, after = job.compile_seconds(), None
    if before is not None and mishap is None:
        # In a process of its own: after the original, the rewrite would find much already done.
        cold = Job("compile", calls, workspace)
        progress("timing the rewrite's compilation")
        cold.run(deadline - time.monotonic())
        after = cold.compile_seconds()
    warnings = tuple(dict.fromkeys(entry["text"] for entry in job.journal.read("warning")))
    device = next((entry["name"] for entry in job.journal.read("device")), None)
    return Replay(results, before, after, warnings, device)


@dataclass(frozen=True)
class Mishap:
    """A replay that ended early."""

    check: Check
    call: int | None  # the call in progress
    timing: bool  # all comparisons were done
    undefined_input: str | None  # the derived input on which the original crashed or hung


class Job:
    def __init__(
        self,
        task: str,
        calls: Sequence[RecordedCall],
        workspace: Workspace,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._task, self.calls, self._workspace = task, calls, workspace
        self._progress = progress
        self.folder = Path(tempfile.mkdtemp(prefix="replay-", dir=workspace.root))
        self.journal = Journal(self.folder / "journal.jsonl")
        self._stage: Entry = {"text": "starting", "side": None, "call": None, "patience": None}
        self._stage_began = time.monotonic()
        self._announced: set[str] = set()

    @property
    def done(self) -> bool:
        return bool(self.journal.read("done"))

    def order(self, timeout: float) -> None:
        job = {"task": self._task, "calls": [asdict(c) for c in self.calls], "seconds": timeout}
        (self.folder / "job.json").write_text(json.dumps(job))

    def run(self, timeout: float, *words: str, entry: str = "replay_job") -> Mishap | None:
        """In a process of its own, whose `entry` module gets the job's folder and the `words`."""
        self.order(timeout)
        launcher = [self.calls[-1].python, "-m", f"{CHILD_PACKAGE}.child.{entry}"]
        command = [*launcher, str(self._workspace.root), str(self.folder), *words]
        environment = self._workspace.environment(record=False)
        child = Child(command, environment, self.folder / "log", self.folder)
        try:
            return self.await_end(child, timeout)
        finally:
            child.stop()

    def await_end(self, child: Child, timeout: float) -> Mishap | None:
        """Wait until a child that has the order has done the job, died or hung."""
        code = child.wait(timeout, lambda: self._keep_going() and not self.done)
        return self._mishap(Exit(code, child.last_line()), timeout)

    def _mishap(self, end: Exit, timeout: float) -> Mishap | None:
        if self.done:
            return None
        self._follow()
        check, derived = self._diagnose(end, timeout), self._stage.get("derived")
        if derived:
            check = Check(check.verdict, f"on the derived input {derived}: {check.reason}")
        in_original = self._stage["side"] == "original" and (end.code is not None or self._hung())
        compared = bool(self.journal.read("compared"))
        return Mishap(check, self._stage["call"], compared, derived if in_original else None)

    def results(self, mishap: Mishap | None) -> tuple[CallResult, ...]:
        return tuple(
            _call_result(call, number, self.journal, mishap)
            for number, call in enumerate(self.calls)
        )

    def compile_seconds(self) -> float | None:
        entries = self.journal.read("compile time")
        return entries[-1]["seconds"] if entries else None

    def _follow(self) -> None:
        stages = self.journal.read("stage")
        if stages and stages[-1] is not self._stage:
            self._stage, self._stage_began = stages[-1], time.monotonic()
            if self._stage["text"] not in self._announced:
                self._announced.add(self._stage["text"])
                self._progress(self._stage["text"])

    def _keep_going(self) -> bool:
        self._follow()
        return not self._hung()

    def _hung(self) -> bool:
        patience = self._stage["patience"]
        return patience is not None and time.monotonic() - self._stage_began > patience

    def _diagnose(self, end: Exit, timeout: float) -> Check:
        side, doing = self._stage["side"], self._stage["text"]
        if failures := self.journal.read("failure"):
            return Check("not checked", failures[0]["text"])
        if end.code is None and self._hung():
            limit = self._stage["patience"]
            if side == "original":
                return Check("not checked", f"the original hung for {limit:.0f} s")
            return Check("differs", f"the original finishes; the rewrite hung for {limit:.0f} s")
        if end.code is None:
            return Check("not checked", f"the limit of {timeout:g} s ran out while {doing}")
        if end.cause == "SIGKILL":  # not the kernel's doing
            return Check("not checked", f"the replay was killed while {doing}: out of memory?")
        if side == "rewrite":
            return Check("differs", f"the rewrite crashed ({end.cause}); the original does not")
        if side == "original":
            return Check("not checked", f"the original crashed ({end.cause})")
        return Check("not checked", f"the replay failed ({end.cause}): {end.last_line}")


def _call_result(
    call: RecordedCall, number: int, journal: Journal, mishap: Mishap | None
) -> CallResult:
    def said(kind: str) -> Entry | None:
        """The last word: counts of code come again once memory traffic has been counted."""
        results = [entry["result"] for entry in journal.read(kind) if entry["call"] == number]
        return results[-1] if results else None

    check = Check(**found) if (found := said("check")) else None
    pace = _pace(found) if (found := said("pace")) else None
    code = _code(found) if (found := said("code")) else None
    allocations = Allocations(**found) if (found := said("allocations")) else None
    if mishap is not None:
        fatal_here = mishap.call == number and mishap.check.verdict == "differs"
        if fatal_here or (check is None and mishap.call in (number, None)):
            check = mishap.check
        elif check is None:
            same_cause = mishap.check.verdict == "not checked"
            check = mishap.check if same_cause else Check("not checked", "the replay ended early")
        if pace is None and mishap.timing:
            pace = Pace("not timed", mishap.check.reason)
    return CallResult(
        call.description,
        check or Check("not checked"),
        pace or Pace("not timed"),
        code,
        allocations,
    )


def _pace(fields: Entry) -> Pace:
    timing = fields["timing"]
    if timing is not None:
        ratios = {name: Ratio(**timing[name]) for name in ("speedup", "control")}
        timing = Timing(**{**timing, **ratios})
    return Pace(fields["verdict"], fields["reason"], timing)


def _code(fields: Entry) -> CodeComparison:
    return CodeComparison(fields["arch"], _counts(fields["before"]), _counts(fields["after"]))


def _counts(fields: Entry) -> MachineCode:
    loops = [Loop(**_with_tuples(loop)) for loop in fields["loops"]]
    traffic = fields["traffic"] and Traffic(**fields["traffic"])
    return MachineCode(**_with_tuples(fields, loops=loops, traffic=traffic))


def _with_tuples(fields: Entry, **replaced: object) -> Entry:
    return {name: tuple(v) if type(v) is list else v for name, v in {**fields, **replaced}.items()}
