"""Findings, measurements and errors as remarks on lines of the saved files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from kfix.report.diff import git_path
from kfix.report.review.model import Review
from kfix.report.review.suggestions import Suggestion, suggestions
from kfix.report.terminal import finding_text, shown_findings
from kfix.results import FileResult, Kind

Level = Literal["error", "warning", "note"]
MEASUREMENT, RUN = "measurement", "run"  # in place of a rule's name
_LEVELS: dict[Kind, Level] = {
    "fix": "warning",
    "hint": "note",
    "refusal": "note",
    "warning": "warning",
    "error": "error",
}


@dataclass(frozen=True)
class Diagnostic:
    """An empty path, or a line or column of 0, is not known."""

    level: Level
    rule: str
    message: str
    path: str = ""
    line: int = 0
    column: int = 0  # in characters
    byte_column: int = 0  # in UTF-8
    suggestion: Suggestion | None = None  # shared by all the fixes that it makes
    is_utf8: bool = True


def diagnostics(review: Review) -> list[Diagnostic]:
    problems = [
        Diagnostic("error", RUN, e.message, e.path and git_path(e.path), e.line, e.column)
        for e in review.errors
    ]
    found = [d for result in review.files for d in _of_file(review, result)]
    return [*problems, *found, *(Diagnostic("note", RUN, note) for note in review.notes)]


def _of_file(review: Review, result: FileResult) -> Iterator[Diagnostic]:
    offered = _offered(review, result)
    for finding in shown_findings(result, review.explain):
        level, text = _LEVELS[finding.kind], finding_text(finding)
        found = _placed(Diagnostic(level, finding.rule, text), result, finding.line, finding.column)
        named = (k for k in result.kernels if k.name == finding.kernel and k.line <= finding.line)
        owner = max((kernel.line for kernel in named), default=0)
        yield replace(found, suggestion=offered.get(owner)) if finding.kind == "fix" else found
    for kernel in result.kernels:
        if evidence := review.evidence_for(result, kernel):
            level = "error" if evidence.differs else "warning" if evidence.is_slower else "note"
            subject = f"`{kernel.name}`" + (
                f" against {review.against}" if review.against else " rewritten"
            )
            text = "\n".join([f"{subject}. {evidence.sentence}", *evidence.details])
            yield _placed(Diagnostic(level, MEASUREMENT, text), result, kernel.line, 0)


def _offered(review: Review, result: FileResult) -> dict[int, Suggestion]:
    """By each kernel's line. What was seen to give other results is not offered."""
    wrong = {
        name
        for kernel in result.kernels
        if (evidence := review.evidence_for(result, kernel)) and evidence.differs
        for name in (kernel.name, *kernel.reaches)
    }
    return {
        kernel.line: suggestion
        for suggestion in (() if review.written else suggestions(result))
        if not any(kernel.name in wrong for kernel in suggestion.kernels)
        for kernel in suggestion.kernels
    }


def _placed(found: Diagnostic, result: FileResult, line: int, column: int) -> Diagnostic:
    found = replace(found, path=git_path(result.path), is_utf8=result.encoding.startswith("utf-8"))
    if result.notebook:
        cell, number = result.place(line)
        message = f"cell {cell}, line {number}: {found.message}"
        return replace(found, message=message, line=result.notebook.json_line(line))
    text = result.original.splitlines()[line - 1].decode(result.encoding)
    in_bytes = column and len(text[: column - 1].encode()) + 1
    return replace(found, line=line, column=column, byte_column=in_bytes)
