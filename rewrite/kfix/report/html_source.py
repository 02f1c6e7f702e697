"""Source on the page: a file's diff side by side, and a kernel's lines with their marks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from kfix.measure.inspection_results import Compiled, InspectedKernel
from kfix.report.html_markup import Content, Markup, tag
from kfix.report.inspect_answers import answer
from kfix.report.inspect_places import Places
from kfix.report.inspect_tables import Pair, aligned, sides, tone
from kfix.results import FileResult

CONTEXT_LINES = 3
# The number and the content of a side's line, given its position.
Pane = Callable[[int], tuple[str, Content]]


def file_diff(result: FileResult) -> Content:
    """A notebook has one table for each cell that changes."""
    if result.notebook:
        return [
            (tag("p", f"Cell {cell.number}", css="quiet"), _diff_table(cell.text, text))
            for cell, text in result.notebook.changed_cells(result.rewritten)
        ]
    sources = (result.original, result.rewritten)
    return _diff_table(*(source.decode(result.encoding, "replace") for source in sources))


def _diff_table(original: str, rewritten: str) -> Markup:
    before, after = _lines(original), _lines(rewritten)
    pairs = aligned(before, after)
    near = {
        at + step
        for at, pair in enumerate(pairs)
        if pair.changed
        for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)
    }
    panes: list[Pane] = [lambda at: (str(at + 1), before[at]), lambda at: (str(at + 1), after[at])]
    rows: list[Content] = []
    for is_shown, group in groupby(enumerate(pairs), key=lambda numbered: numbered[0] in near):
        run = [pair for _, pair in group]
        gap = f"{len(run)} unchanged line{'s' * (len(run) > 1)}"
        rows += (
            _facing(run, panes) if is_shown else [tag("tr", tag("td", gap, css="gap", colspan="4"))]
        )
    return _table(rows, ("original", "rewritten"))


def marked_table(kernel: InspectedKernel, results: Sequence[FileResult]) -> Markup:
    shown = sides(kernel)
    panes = [_marked_pane(kernel, side, results) for side in shown]
    if len(shown) == 2:
        pairs = aligned(shown[0].source, shown[1].source)
        return _table(_facing(pairs, panes), ("original", "rewritten"))
    rows = (tag("tr", _cells(panes[0], at, "")) for at in range(len(shown[0].source)))
    return _table(rows, ("original" if kernel.original else "rewritten",))


def _marked_pane(kernel: InspectedKernel, side: Compiled, results: Sequence[FileResult]) -> Pane:
    places = Places(kernel.path, kernel.line, results)

    def line(at: int) -> tuple[str, Content]:
        number, text = side.first_line + at, side.source[at].expandtabs(4)
        indent = f"margin-left:{(len(text) - len(text.lstrip())) * 0.6:.1f}em"
        marks = []
        for mark in side.marks:
            if mark.line == number:
                found = answer(mark, kernel, results) if side is kernel.original else None
                rule = found.tag if found else None
                label = [
                    places.wording(mark, side.first_line),
                    *([" ", tag("code", f"[{rule}]")] if rule else []),
                ]
                marks.append(tag("div", label, css=f"mark {tone(mark)}", style=indent))
        return str(places.number(number, side.first_line)), (text, marks)

    return line


def _facing(pairs: Iterable[Pair], panes: Sequence[Pane]) -> Iterator[Markup]:
    for before, after, changed in pairs:
        left = _cells(panes[0], before, "removed" * changed)
        yield tag("tr", left, _cells(panes[1], after, "added" * changed))


def _cells(pane: Pane, at: int | None, change: str) -> list[Markup]:
    if at is None:
        return [tag("td", css="number gap"), tag("td", css="gap")]
    number, content = pane(at)
    sign = {"removed": "-", "added": "+"}.get(change, " ")  # colour alone would not tell everyone
    return [tag("td", f"{number} {sign}", css=f"number {change}"), tag("td", content, css=change)]


def _table(rows: Content, headings: Sequence[str]) -> Markup:
    head = tag("tr", ((tag("th", css="gutter"), tag("th", heading)) for heading in headings))
    css = "source two" if len(headings) == 2 else "source"
    return tag("div", tag("table", head, rows, css=css), css="scroll")


def _lines(text: str) -> list[str]:
    """Split as Python does, so that line numbers agree."""
    lines = re.split(r"\r\n|\r|\n", text)
    return lines if lines[-1] else lines[:-1]
