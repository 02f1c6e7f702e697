"""Findings, errors and the summary, as lines for people."""

from __future__ import annotations

from collections.abc import Sequence

from kfix.errors import InputError
from kfix.results import FileResult, Finding

_LABELS = {"fix": "", "hint": "hint: ", "refusal": "left alone: ", "error": "error: "}
_COLOURS = {"fix": "32", "hint": "36", "refusal": "2", "error": "31"}


def _painted(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text


def shown_findings(result: FileResult, explain: bool) -> list[Finding]:
    return [finding for finding in sorted(result.findings) if explain or finding.kind != "refusal"]


def finding_line(path: str, finding: Finding, colour: bool) -> str:
    place = _painted(f"{path}:{finding.line}:{finding.column}", "1", colour)
    rule = _painted(finding.rule, _COLOURS[finding.kind], colour)
    line = f"{place} {rule} {_LABELS[finding.kind]}{finding.message}"
    if finding.kind == "fix" and finding.precondition:
        return f"{line}; the kernel now requires `{finding.precondition}`"
    return line


def error_line(error: InputError, colour: bool) -> str:
    place = _painted(error.place or "kfix", "1", colour)
    return f"{place}: {_painted('error', '31', colour)}: {error.message}"


def summary(results: Sequence[FileResult], written: bool, explain: bool) -> str:
    kernels = [kernel for result in results for kernel in result.kernels]
    changed = sum(kernel.changed for kernel in kernels)
    kinds = [finding.kind for result in results for finding in result.findings]
    found = f"{_counted(len(kernels), 'kernel')} in {_counted(len(results), 'file')}"
    outcome = f"{changed} rewritten" if written else f"{changed} to rewrite with --write"
    parts = [outcome if changed else "nothing to rewrite"]
    if hints := kinds.count("hint"):
        parts.append(_counted(hints, "hint"))
    if (refusals := kinds.count("refusal")) and not explain:
        parts.append(f"{_counted(refusals, 'refusal')} (--explain says why)")
    return f"{found}: {', '.join(parts)}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
