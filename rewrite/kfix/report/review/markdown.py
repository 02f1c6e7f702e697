"""A comment for a pull request: a table, then each kernel's diff, reasons and evidence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from kfix import api
from kfix.report.diff import git_path
from kfix.report.review.comment import within_limit
from kfix.report.review.markup import code, fenced, inline, table
from kfix.report.review.model import Evidence, Review
from kfix.report.review.pieces import Piece, edits_since, pieces
from kfix.report.terminal import counted, shown_findings
from kfix.results import FileResult, Finding, KernelSummary

_MOST_ROWS = 100
_HEADINGS = ("Kernel", "Where", "Rules", "Results", "Speed", "Speed-up (95%)", "Compile time")
_REMARKS = {
    "error": "Left alone after a failure",
    "warning": "Not read",
    "hint": "Hints",
    "refusal": "Left alone",
}


@dataclass(frozen=True)
class _Entry:
    """A kernel that is changed or measured."""

    result: FileResult
    kernel: KernelSummary
    piece: Piece
    evidence: Evidence | None

    @property
    def fixes(self) -> list[Finding]:
        lines = range(self.piece.line, self.piece.line + len(self.piece.before))
        return [f for f in sorted(self.result.findings) if f.kind == "fix" and f.line in lines]


def render(review: Review) -> str:
    entries: list[_Entry] = []
    sections: list[str] = []
    for result in (result for result in review.files if result.kernels):
        parts = (
            edits_since(review.earlier.get(result.path), result)
            if review.against
            else pieces(result)
        )
        for piece in parts:
            evidence = review.evidence_for(result, piece.kernel) if piece.kernel else None
            if piece.kernel and (evidence or (piece.changed and not review.against)):
                entries.append(_Entry(result, piece.kernel, piece, evidence))
                sections.append(_kernel_section(entries[-1]))
        if support := [piece for piece in parts if piece.changed and not piece.kernel]:
            heading = f"### Imports and helpers in {code(git_path(result.path))}"
            sections.append(f"{heading}\n\n{_diff(result, support)}")
    problems = [code(str(error)) for error in review.errors]
    return within_limit(
        [
            f"## {review.command}",
            _headline(review, entries),
            table([_HEADINGS, *map(_row, entries[:_MOST_ROWS])]) if entries else "",
            _listed("**Errors**", problems),
            *map(inline, review.notes),
            *sections,
            *_remarks(review),
            _reasons(entries),
        ]
    )


def _headline(review: Review, entries: Sequence[_Entry]) -> str:
    measured = [entry.evidence for entry in entries if entry.evidence]
    changed = counted(sum(entry.piece.changed for entry in entries), "kernel")
    if not entries and review.errors:
        return "kfix could not finish."
    if review.against:
        kernels = counted(len(entries), "kernel") if entries else "No kernel"
        words = [f"{kernels} changed since {code(review.against)}."]
    elif not entries:
        total = sum(kernel.selected for result in review.files for kernel in result.kernels)
        words = [f"Nothing to rewrite in {counted(total, 'kernel')}."]
    elif review.written:
        words = [f"Rewrote {changed}."]
    else:
        words = [f"{changed} can be rewritten."]
    if differing := sum(evidence.differs for evidence in measured):
        words.append(f"**Results differ in {counted(differing, 'kernel')}.**")
    if slower := sum(evidence.is_slower for evidence in measured):
        words.append(f"**{counted(slower, 'kernel')} became slower.**")
    if unchecked := sum(evidence.results == "not checked" for evidence in measured):
        words.append(f"{counted(unchecked, 'kernel')} could not be checked.")
    if entries and not (review.against or review.written or differing):
        words.append(f"Run `{review.command.removesuffix(' bench')}` with `--write` to apply this.")
    if entries and not measured:
        words.append("Nothing was measured.")
    return " ".join(words)


def _row(entry: _Entry) -> tuple[str, ...]:
    rules = ", ".join(dict.fromkeys(fix.rule for fix in entry.fixes))
    seen = entry.evidence or Evidence("", "")
    results = f"**{seen.results}**" if seen.differs else seen.results
    speed = f"**{seen.speed}**" if seen.is_slower else seen.speed
    where = _where(entry.result, entry.kernel.line)
    return code(entry.kernel.name), where, rules, results, speed, seen.speedup, seen.compile_time


def _kernel_section(entry: _Entry) -> str:
    result, evidence = entry.result, entry.evidence
    reasons = (
        f"{_line(result, fix.line)}: " * (fix.line != entry.kernel.line)
        + f"{inline(fix.message)} ({fix.rule})"
        for fix in entry.fixes
    )
    needs = (code(fix.precondition) for fix in entry.fixes if fix.precondition)
    blocks = [
        f"### {code(entry.kernel.name)} in {code(git_path(result.path))}",
        _diff(result, [entry.piece])
        if entry.piece.changed
        else "What it calls or reads has changed.",
        _listed("**What changes**", list(dict.fromkeys(reasons))),
        _listed("**Preconditions.** A call outside them fails.", list(dict.fromkeys(needs))),
    ]
    if evidence:
        details = [f"- {inline(detail)}" for detail in evidence.details]
        blocks += [f"**Evidence.** {evidence.sentence}", "\n".join(details)]
    return "\n\n".join(filter(None, blocks))


def _diff(result: FileResult, parts: Sequence[Piece]) -> str:
    lines: list[str] = []
    for piece in parts:
        before, after = (
            [line.decode(result.encoding, "replace").rstrip("\r\n") for line in side]
            for side in (piece.before, piece.after)
        )
        matcher = SequenceMatcher(None, before, after, autojunk=False)
        # Around an import there may be lines of a notebook's script that are in no cell.
        for hunk in matcher.get_grouped_opcodes(3 if piece.kernel else 0):
            lines += ["@@"] * bool(lines)
            for step, old, old_end, new, new_end in hunk:
                is_same = step == "equal"
                lines += [(" " if is_same else "-") + line for line in before[old:old_end]]
                lines += ["+" + line for line in after[new:new_end] if not is_same]
    return fenced("diff", lines)


def _remarks(review: Review) -> Iterator[str]:
    for kind, title in _REMARKS.items():
        items = [
            f"{_where(result, finding.line)}: {inline(finding.message)} ({finding.rule})"
            for result in review.files
            for finding in shown_findings(result, review.explain)
            if finding.kind == kind
        ]
        yield _listed(f"### {title}", items)


def _reasons(entries: Sequence[_Entry]) -> str:
    used = {fix.rule for entry in entries for fix in entry.fixes}
    rules = (rule for rule in api.all_rules() if rule.name in used)
    return _listed("### Why these pay", [f"**{r.name}.** {' '.join(r.why.split())}" for r in rules])


def _where(result: FileResult, line: int) -> str:
    cell, number = result.place(line)
    return code(git_path(result.path) + f":cell {cell}" * bool(cell) + f":{number}")


def _line(result: FileResult, line: int) -> str:
    cell, number = result.place(line)
    return f"Cell {cell}, line {number}" if cell else f"Line {number}"


def _listed(title: str, items: Sequence[str]) -> str:
    lines = [f"- {item}" for item in items[:_MOST_ROWS]]
    lines += [f"- and {len(items) - _MOST_ROWS} more"] * (len(items) > _MOST_ROWS)
    return "\n".join([title, "", *lines]) if items else ""
