"""`--html`: one page that needs no network and runs no script."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from kfix.errors import InputError
from kfix.measure.inspection_results import InspectionReport
from kfix.measure.results import BenchReport
from kfix.report.html_evidence import bench_sections, inspection_sections, tune_sections
from kfix.report.html_markup import Content, Markup, bullets, joined, prose, tag
from kfix.report.html_source import file_diff
from kfix.report.html_style import STYLE
from kfix.report.terminal import finding_text
from kfix.results import FileResult, Finding
from kfix.tune.results import TuneReport

Evidence = BenchReport | TuneReport | InspectionReport | None

_HEAD = Markup(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_TONES = {"fix": "good", "hint": "note", "warning": "note", "error": "bad"}


def write_html(path: Path, results: Sequence[FileResult], evidence: Evidence = None) -> None:
    """Raises InputError if the page cannot be written."""
    if any(Path(result.path).resolve() == path.resolve() for result in results):
        raise InputError("--html would overwrite a source file", str(path))
    try:
        # A file name need not be valid Unicode.
        path.write_bytes(html_page(results, evidence).encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise InputError(f"cannot write the page: {error.strerror}", str(path)) from error


def html_page(results: Sequence[FileResult], evidence: Evidence = None) -> str:
    command, sections = _evidence(results, evidence)
    subject = results[0].path if len(results) == 1 else f"{len(results)} files"
    head = tag("head", _HEAD, tag("title", f"{command}: {subject}"), tag("style", Markup(STYLE)))
    content = joined((sections, _changes(results))) or tag("p", "Nothing to rewrite.")
    body = tag("body", tag("h1", command), tag("p", subject, css="quiet"), content)
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _evidence(results: Sequence[FileResult], evidence: Evidence) -> tuple[str, Content]:
    match evidence:
        case BenchReport():
            return "kfix bench", bench_sections(evidence)
        case TuneReport():
            return "kfix tune", tune_sections(evidence)
        case InspectionReport():
            return "kfix inspect", inspection_sections(evidence, results)
    return "kfix", None


def _changes(results: Sequence[FileResult]) -> Iterator[Content]:
    files = [
        (result, findings)
        for result in results
        if (findings := [f for f in sorted(result.findings) if f.kind != "refusal"])
        or result.changed
    ]
    if files:
        yield tag("h2", "Changes and hints")
    for result, findings in files:
        listed = bullets(_finding(result, finding) for finding in findings)
        diff = file_diff(result) if result.changed else None
        yield tag("section", tag("h3", result.path), listed, diff)


def _finding(result: FileResult, finding: Finding) -> Content:
    cell, line = result.place(finding.line)
    place = f"Cell {cell}, line {line}: " if cell else f"Line {line}: "
    rule = tag("code", finding.rule, css=_TONES[finding.kind])
    return place, rule, " ", prose(finding_text(finding))
