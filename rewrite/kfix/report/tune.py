"""`kfix tune` for people and for programs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from textwrap import shorten

from kfix.report.allocations import allocations_text
from kfix.report.bench_json import allocations_as_json, check_as_json, code_as_json, pace_as_json
from kfix.tune.results import KernelTuning, TuneReport

_NOTABLE_SHARE = 0.1  # of the run, for a cost that deserves advice
_SHORT_CALL, _MANY_CALLS = 5e-6, 10_000
_LONG_COMPILATION = 1.0
_LONGEST_CODE = 60
_LEAST_GAIN = 1.05  # below it, a gain prints as 1.0x


def render_tune(report: TuneReport) -> str:
    warnings = [f"warning: {warning}" for warning in report.warnings]
    if not report.kernels:
        return "\n".join(["The workload called none of the kernels from Python.", *warnings])
    lines = [headline(report), *warnings]
    for kernel in report.kernels:
        share = kernel.seconds / report.seconds if report.seconds else 0
        weight = "" if kernel.code and not kernel.gain else f"{share:.0%} of the run, "
        lines.append(f"{kernel.path} {kernel.name}: {weight}{_outcome(kernel)}")
        details = [*_changes(kernel), *filter(None, [kernel.note]), *explanations(kernel, report)]
        lines += [f"  {detail}" for detail in details]
    if any(kernel.preconditions for kernel in report.kernels):
        lines.append("Preconditions narrow what callers may pass: other calls now fail loudly.")
    return "\n".join([*lines, *advice(report)])


def headline(report: TuneReport) -> str:
    changed = sum(kernel.check is not None for kernel in report.kernels)
    count = f"{changed} of the {len(report.kernels)} kernels that Python called"
    if len(report.kernels) == 1:
        count = f"`{report.kernels[0].name}`"
    if any(kernel.gain for kernel in report.kernels):
        is_faster = any(k.pace and k.pace.verdict == "faster" for k in report.kernels)
        is_plain = all(kernel.is_plain for kernel in report.kernels if kernel.check)
        if is_plain and not (is_faster and report.gain_in_kernels >= _LEAST_GAIN):
            return f"No gain was found. The changes to {count} are those that plain kfix makes."
        return (
            f"Estimated gain: {report.gain_in_kernels:.1f}x in the kernels, and {report.gain:.2f}x"
            f" for the whole run of {report.seconds:.3g} s, from changes to {count}."
        )
    if changed:
        return f"There are changes to {count}, which were not timed."
    if any(file.changed for file in report.files):
        return "No gain was found. The diff keeps plain kfix from making changes that did not pay."
    return "No gain was found, and nothing changes."


def explanations(kernel: KernelTuning, report: TuneReport) -> Iterator[str]:
    """Why a kernel gained little, and what would gain more."""

    def place(number: int) -> str:
        cell, line = {file.path: file for file in report.files}[kernel.path].place(number)
        return f"line {line}" + (f" of cell {cell}" if cell else "")

    if kernel.check is None or (kernel.pace and kernel.gain and kernel.pace.verdict != "faster"):
        if hot := kernel.costliest:
            code = shorten(hot.code, _LONGEST_CODE, placeholder=" ...")
            yield f"costliest: {place(hot.line)}, about {hot.share:.0%} of its time: `{code}`"
        if kernel.tried:
            yield f"tried, and not kept: {', '.join(kernel.tried)}"
        elif kernel.check is None and not kernel.note:
            yield "no rule could change it"
        yield from (f"{place(f.line)}, {f.rule}: {f.message}" for f in kernel.obstacles)
    for unlock in kernel.unlocks:
        if unlock.allowance == "threads":
            yield "`--allow threads` could spread one of its loops across threads"
        else:
            gain = f"about {unlock.gain:.1f}x in all" if unlock.gain else "better counts"
            yield f"`--allow {unlock.allowance}` would give {gain}, by {', '.join(unlock.rules)}"


def advice(report: TuneReport) -> Iterator[str]:
    """On what the diff leaves out, and on the costs that no rule can reach."""
    if report.untried:
        names = ", ".join(f"`{name}`" for name in report.untried)
        yield f"Not tried, and so left as they are, though plain kfix would change them: {names}."
    left = report.seconds - report.seconds_saved
    outside = report.seconds - sum(kernel.seconds for kernel in report.kernels)
    busiest = max(report.kernels, key=lambda kernel: kernel.calls)
    is_tiny = busiest.calls >= _MANY_CALLS and busiest.seconds < busiest.calls * _SHORT_CALL
    if is_tiny and outside + busiest.seconds >= _NOTABLE_SHARE * left:
        yield (
            f"Python calls `{busiest.name}` {busiest.calls:,} times, for"
            f" {busiest.seconds / busiest.calls * 1e6:.1f} us each, which is mostly the cost of a"
            " call. Move the loop that calls it into a kernel."
        )
    if report.uncached and report.compile_seconds > max(left, _LONG_COMPILATION):
        names = ", ".join(f"`{name}`" for name in report.uncached)
        yield (
            f"Compiling took {report.compile_seconds:.1f} s, more than the run itself."
            f" `cache=True` on {names} would save most of that from the second run on."
        )


def _changes(kernel: KernelTuning) -> Iterator[str]:
    if kernel.rules:
        yield f"rules: {', '.join(kernel.rules)}"
    yield from filter(None, [allocations_text(kernel.allocations)])
    if kernel.code:
        counts = (
            f"{name} {round(a, 2):.10g} to {round(b, 2):.10g}"
            for name, (a, b) in (kernel.code.criteria() | kernel.code.traffic_counts()).items()
            if a != b
        )
        yield f"sm_{kernel.code.arch}: {', '.join(counts) or 'no count changes'}"
    yield from (f"{name} now needs {words}" for name, words in kernel.preconditions.items())
    if kernel.check and kernel.check.error is not None:
        yield f"largest relative error: {kernel.check.error:.1e}"
    if kernel.check and kernel.check.reason:
        yield kernel.check.reason


def _outcome(kernel: KernelTuning) -> str:
    if kernel.check is None:
        return "left alone"
    if not (kernel.pace and (timing := kernel.pace.timing)):
        code = f"{kernel.code.judgement}, " if kernel.code else ""
        return f"results {kernel.check.verdict}, {code}not timed"
    ratio = timing.speedup
    return (
        f"results {kernel.check.verdict}, {ratio.median:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
    )


def tune_as_json(report: TuneReport) -> dict[str, object]:
    return {
        "seconds": report.seconds,
        "gain": report.gain,
        "compile_seconds": report.compile_seconds,
        "untried": list(report.untried),
        "warnings": list(report.warnings),
        "kernels": [
            {
                "path": kernel.path,
                "name": kernel.name,
                "calls": kernel.calls,
                "seconds": kernel.seconds,
                "equality": check_as_json(kernel.check) if kernel.check else None,
                "speed": pace_as_json(kernel.pace) if kernel.pace else None,
                "allocations": allocations_as_json(kernel.allocations),
                "machine_code": code_as_json(kernel.code) if kernel.code else None,
                "rules": list(kernel.rules),
                "preconditions": dict(kernel.preconditions),
                "note": kernel.note,
                "found_bug": kernel.found_bug,
                "costliest_line": asdict(kernel.costliest) if kernel.costliest else None,
                "tried": list(kernel.tried),
                "obstacles": [
                    {"line": f.line, "rule": f.rule, "message": f.message} for f in kernel.obstacles
                ],
                "unlocks": list(map(asdict, kernel.unlocks)),
            }
            for kernel in report.kernels
        ],
    }
