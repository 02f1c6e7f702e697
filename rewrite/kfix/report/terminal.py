"""Findings, errors and the summary, as lines for people."""

from __future__ import annotations

from collections.abc import Sequence

from kfix.errors import InputError
from kfix.results import FileResult, Finding

_LABELS = {
    "fix": "",
    "hint": "hint: ",
    "refusal": "left alone: ",
    "warning": "warning: ",
    "error": "error: ",
}
_COLOURS = {"fix": "32", "hint": "36", "refusal": "2", "warning": "33", "error": "31"}


def _painted(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text


def shown_findings(result: FileResult, explain: bool) -> list[Finding]:
    return [finding for finding in sorted(result.findings) if explain or finding.kind != "refusal"]


def printable(text: str) -> str:
    """One line with no control characters, whatever a file's name or text holds."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def finding_text(finding: Finding) -> str:
    text = f"{_LABELS[finding.kind]}{finding.message}"
    if finding.kind == "fix" and finding.precondition:
        return f"{text}; the kernel now requires `{finding.precondition}`"
    return text


def finding_line(result: FileResult, finding: Finding, colour: bool) -> str:
    cell, line = result.place(finding.line)
    file = printable(result.path) + (f":cell {cell}" if cell else "")
    place = _painted(f"{file}:{line}:{finding.column}", "1", colour)
    rule = _painted(finding.rule, _COLOURS[finding.kind], colour)
    return f"{place} {rule} {printable(finding_text(finding))}"


def error_line(error: InputError, colour: bool) -> str:
    place = _painted(printable(error.place) or "kfix", "1", colour)
    return f"{place}: {_painted('error', '31', colour)}: {printable(error.message)}"


def summary(results: Sequence[FileResult], written: bool, explain: bool) -> str:
    kernels = [kernel for result in results for kernel in result.kernels if kernel.selected]
    changed = sum(kernel.changed for kernel in kernels)
    kinds = [finding.kind for result in results for finding in result.findings]
    found = f"{counted(len(kernels), 'kernel')} in {counted(len(results), 'file')}"
    outcome = f"{changed} rewritten" if written else f"{changed} to rewrite with --write"
    parts = [outcome if changed else "nothing to rewrite"]
    if hints := kinds.count("hint"):
        parts.append(counted(hints, "hint"))
    if (refusals := kinds.count("refusal")) and not explain:
        parts.append(f"{counted(refusals, 'refusal')} (--explain says why)")
    return f"{found}: {', '.join(parts)}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
