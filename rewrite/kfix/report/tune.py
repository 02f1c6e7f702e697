"""`kfix tune` for people and for programs."""

from __future__ import annotations

from kfix.report.allocations import allocations_text
from kfix.report.bench_json import allocations_as_json, check_as_json, code_as_json, pace_as_json
from kfix.tune.results import KernelTuning, TuneReport


def render_tune(report: TuneReport) -> str:
    lines = [f"warning: {warning}" for warning in report.warnings]
    if not report.kernels:
        return "\n".join([*lines, "The workload called none of the kernels from Python."])
    for kernel in report.kernels:
        share = kernel.seconds / report.seconds if report.seconds else 0
        weight = "" if kernel.code and not kernel.gain else f"{share:.0%} of the run, "
        lines.append(f"{kernel.path} {kernel.name}: {weight}{_outcome(kernel)}")
        details = [f"rules: {', '.join(kernel.rules)}"] * bool(kernel.rules)
        details += filter(None, [allocations_text(kernel.allocations)])
        if kernel.code:
            counts = (
                f"{name} {round(a, 2):.10g} to {round(b, 2):.10g}"
                for name, (a, b) in (kernel.code.criteria() | kernel.code.traffic_counts()).items()
                if a != b
            )
            details.append(f"sm_{kernel.code.arch}: {', '.join(counts) or 'no count changes'}")
        details += [f"{name} now needs {words}" for name, words in kernel.preconditions.items()]
        if kernel.check and kernel.check.error is not None:
            details.append(f"largest relative error: {kernel.check.error:.1e}")
        details += filter(None, (kernel.check.reason if kernel.check else None, kernel.note))
        lines += [f"  {detail}" for detail in details]
    if any(kernel.preconditions for kernel in report.kernels):
        lines.append("Preconditions narrow what callers may pass: other calls now fail loudly.")
    if any(kernel.gain for kernel in report.kernels):
        lines.append(
            f"Estimated gain: {report.gain_in_kernels:.1f}x in the kernels, {report.gain:.2f}x for"
            f" the whole workload ({report.seconds:.2f} s without compilation)."
        )
    return "\n".join(lines)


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
            }
            for kernel in report.kernels
        ],
    }
