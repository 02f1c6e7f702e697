"""What `bench` and `tune` measured, as evidence for a review."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kfix import api
from kfix.measure.results import BenchReport, Check, CodeComparison, KernelResult, Pace
from kfix.report.allocations import allocations_text
from kfix.report.review.model import Evidence, Review
from kfix.report.review.pieces import pieces
from kfix.results import KERNEL, FileResult, Finding
from kfix.tune.results import KernelTuning, TuneReport


def with_bench(review: Review, report: BenchReport) -> Review:
    paths = {Path(result.path): result.path for result in review.files}
    evidence = {(paths[k.path], k.line): _of_kernel(k) for k in report.kernels}
    return replace(review, evidence=evidence, notes=report.warnings)


def with_tune(review: Review, report: TuneReport, plain: Sequence[FileResult]) -> Review:
    """`plain` is what plain kfix made of the same files."""
    lines = {(result.path, k.name): k.line for result in report.files for k in result.kernels}
    evidence, notes = {}, list(report.warnings)
    for tuning in report.kernels:
        if tuning.check and tuning.pace:
            code = _instructions(tuning.code) if tuning.code else None
            details = [allocations_text(tuning.allocations, "→"), code, tuning.note]
            seen = _measured(tuning.check, tuning.pace, list(filter(None, details)))
            evidence[tuning.path, lines[tuning.path, tuning.name]] = seen
        elif tuning.note:
            notes.append(f"`{tuning.name}` is left alone: {tuning.note}")
    if any(tuning.gain for tuning in report.kernels):
        notes.append(f"The whole workload should run about {report.gain:.2f}x as fast.")
    files = [
        replace(tuned, findings=(*tuned.findings, *_tuned_fixes(tuned, before, report.kernels)))
        for tuned, before in zip(report.files, plain, strict=True)
    ]
    return replace(review, files=files, evidence=evidence, notes=notes)


def _tuned_fixes(
    tuned: FileResult, plain: FileResult, tunings: Sequence[KernelTuning]
) -> Iterator[Finding]:
    """Tuning rewrites a kernel in many passes, so it can tell the rules but not their lines."""
    if not tuned.changed:
        return
    reaches = {kernel.name: {kernel.name, *kernel.reaches} for kernel in tuned.kernels}
    for piece, plain_piece in zip(pieces(tuned), pieces(plain), strict=True):
        if not (kernel := piece.kernel) or not piece.changed:
            continue
        if piece.after == plain_piece.after:
            lines = range(piece.line, piece.line + len(piece.before))
            yield from (f for f in plain.findings if f.kind == "fix" and f.line in lines)
            continue
        runs = [t for t in tunings if t.path == tuned.path and kernel.name in reaches[t.name]]
        used = {name for tuning in runs for name in tuning.rules}
        reasons = {rule.name: rule.summary for rule in api.all_rules() if rule.name in used}
        needs = next(filter(None, (t.preconditions.get(kernel.name) for t in runs)), "")
        for rule, reason in (reasons or {KERNEL: "Mark the changes that did not pay."}).items():
            yield Finding(kernel.line, 1, "fix", rule, reason.rstrip("."), kernel.name, needs)
            needs = ""


def _of_kernel(kernel: KernelResult) -> Evidence:
    wrong = [call.arguments for call in kernel.calls if call.check.verdict == "differs"]
    details = [f"in the call `{kernel.name}{arguments}`" for arguments in wrong[:1]]
    details += filter(None, [allocations_text(kernel.allocations, "→")])
    timed = [call for call in kernel.calls if call.pace.timing]
    details += [
        f"timed on `{kernel.name}{call.arguments}`"
        + f": {call.pace.verdict}, {_speedup(call.pace)}" * (len(timed) > 1)
        for call in timed
    ]
    if kernel.target == "cuda" and kernel.check.verdict == "same" and not kernel.pace.timing:
        details.append("results were compared by running the kernel's IR on the CPU")
    details += [_instructions(kernel.code)] if kernel.code else []
    before, after = kernel.compile_seconds_before, kernel.compile_seconds_after
    compiling = _change(before, after) if before and after else ""
    return replace(_measured(kernel.check, kernel.pace, details), compile_time=compiling)


def _measured(check: Check, pace: Pace, details: Sequence[str]) -> Evidence:
    reasons = [check.reason] if check.reason else []
    reasons += [f"{pace.verdict}: {pace.reason}"] if pace.reason else []
    errors = [f"largest relative error: {check.error:.2g}"] if check.error else []
    times = _change(pace.timing.seconds_before, pace.timing.seconds_after) if pace.timing else ""
    notes = [*reasons, *errors, *details]
    return Evidence(check.verdict, pace.verdict, _speedup(pace), times, details=notes)


def _speedup(pace: Pace) -> str:
    if pace.timing is None:
        return ""
    ratio = pace.timing.speedup
    return f"{_figure(ratio.median)}x ({_figure(ratio.low)} to {_figure(ratio.high)})"


def _instructions(code: CodeComparison) -> str:
    counts = (
        f"{name} {round(a, 1):g} → {round(b, 1):g}"
        for name, (a, b) in (code.criteria() | code.traffic_counts()).items()
        if a != b
    )
    return "; ".join([f"{code.judgement} for `sm_{code.arch}`, counted and not timed", *counts])


def _change(before: float, after: float) -> str:
    return f"{_duration(before)} → {_duration(after)}"


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_figure(seconds * scale)} {unit}"


def _figure(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
