"""`kfix inspect` for people."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from kfix.measure.inspection_results import Compiled, InspectedKernel, InspectionReport, Mark
from kfix.report import inspect_tables as tables
from kfix.report.diff import coloured
from kfix.report.inspect_answers import answer, answers
from kfix.report.inspect_places import Places
from kfix.report.terminal import counted, printable
from kfix.results import FileResult

_COLOURS = {"cost": "33", "good": "32", "note": "36", "title": "1", "quiet": "2"}


class _Line(NamedTuple):
    text: str
    tone: str | None = None


def render_inspection(
    report: InspectionReport, results: Sequence[FileResult], colour: bool, width: int = 100
) -> str:
    """The whole report, ending in a newline."""
    page = _Page(results, colour, width)
    blocks = [block for kernel in report.kernels for block in page.kernel(kernel, report)]
    blocks.append(
        [line for note in tables.closing_notes(report) for line in page.wrapped(note, "* ", "  ")]
    )
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


class _Page:
    def __init__(self, results: Sequence[FileResult], colour: bool, width: int) -> None:
        self._results, self._colour, self._width = results, colour, width

    def kernel(self, kernel: InspectedKernel, report: InspectionReport) -> Iterator[list[str]]:
        heading = _heading(f"{self._places(kernel)} {tables.title(kernel)}", self._width)
        yield [
            *(self._painted(_Line(line, "title")) for line in heading),
            *self.wrapped(tables.standing(kernel), "  "),
        ]
        sides = tables.sides(kernel)
        if not any(side.is_used for side in sides):
            return
        yield list(self._side_by_side(kernel) if len(sides) == 2 else self._source(kernel))
        yield list(self._answers(kernel))
        if kernel.signature is not None:
            yield list(self._figures(kernel))
            yield list(self._signature(kernel))
        if listing := tables.code_listing(kernel):
            is_diff = self._colour and listing.startswith("--- ")
            shown = coloured(listing.encode()).decode() if is_diff else listing
            yield [f"  {report.language}:", shown.rstrip("\n")]

    def wrapped(self, text: str, first: str = "", later: str | None = None) -> list[str]:
        return textwrap.wrap(
            printable(text),
            self._width,
            initial_indent=first,
            subsequent_indent=first if later is None else later,
            break_on_hyphens=False,
        )

    def _places(self, kernel: InspectedKernel) -> Places:
        return Places(kernel.path, kernel.line, self._results)

    def _painted(self, line: _Line, width: int = 0) -> str:
        code = _COLOURS.get(line.tone or "") if self._colour else None
        shown = f"\x1b[{code}m{line.text}\x1b[0m" if code else line.text
        return shown + " " * (width - len(line.text))

    def _source(self, kernel: InspectedKernel) -> Iterator[str]:
        (side,) = tables.sides(kernel)
        for position in range(len(side.source)):
            yield from map(self._painted, self._cell(kernel, side, position, self._width, " "))

    def _side_by_side(self, kernel: InspectedKernel) -> Iterator[str]:
        before, after = tables.sides(kernel)
        width = (self._width - 2) // 2
        rows = [(_Line("  original", "quiet"), _Line("  rewritten", "quiet"))]
        for old, new, changed in tables.aligned(before.source, after.source):
            left = self._cell(kernel, before, old, width, "-" if changed else " ")
            right = self._cell(kernel, after, new, width, "+" if changed else " ")
            rows += zip_longest(left, right, fillvalue=_Line(""))
        for one, other in rows:
            yield f"{self._painted(one, width)} |{self._painted(other)}".rstrip()

    def _cell(
        self, kernel: InspectedKernel, side: Compiled, position: int | None, width: int, sign: str
    ) -> list[_Line]:
        """One line of source and its marks, wrapped."""
        if position is None:
            return []
        number = side.first_line + position
        digits = len(str(side.first_line + len(side.source)))
        text = printable(side.source[position].expandtabs(4))
        depth = _indentation(text) - _indentation(side.source[0].expandtabs(4))
        # Two panes have little room, so there each level is indented by half.
        depth = min(max(depth, 0) // (self._width // width), width // 2)
        margin = " " * (digits + 4 + depth)
        places = self._places(kernel)
        shown = places.number(number, side.first_line)
        gutter = f" {shown:>{digits}} {sign} ".ljust(len(margin))
        lines = [_Line(part) for part in _wrap(text.strip(), width, gutter, margin + "    ")]
        for mark in side.marks:
            if mark.line == number:
                tone = tables.tone(mark)
                label = places.wording(mark, side.first_line) + self._tag(kernel, side, mark)
                parts = _wrap(
                    label, width, margin + ("! " if tone == "cost" else "^ "), margin + "  "
                )
                lines += [_Line(part, tone) for part in parts]
        return lines

    def _tag(self, kernel: InspectedKernel, side: Compiled, mark: Mark) -> str:
        found = answer(mark, kernel, self._results) if side is kernel.original else None
        return f" [{found.tag}]" if found and found.tag else ""

    def _answers(self, kernel: InspectedKernel) -> Iterator[str]:
        for found, lines in answers(kernel, self._results).items():
            yield from self.wrapped(f"{self._places(kernel).listed(lines)}: {found}", "  ", "    ")

    def _figures(self, kernel: InspectedKernel) -> Iterator[str]:
        count = len(tables.sides(kernel))
        rows = [*_nested(tables.count_rows(kernel)), *_nested(tables.time_rows(kernel))]
        if count == 2:
            rows = [("", "original", "rewritten"), *tables.tally_rows(kernel), *rows]
        widths = [max(len(row[column]) for row in rows) for column in range(count + 1)]
        for label, *cells in rows:
            start = f"  {label.ljust(widths[0])}  {'  '.join(map(str.rjust, cells, widths[1:]))}  "
            yield from _wrap(" ".join(cells[count:]), self._width, start, " " * len(start))

    def _signature(self, kernel: InspectedKernel) -> Iterator[str]:
        parameters = tables.sides(kernel)[0].parameters
        if not parameters:
            return
        unused = sum(not parameter.used for parameter in parameters)
        reader = "PTX" if kernel.target == "cuda" else "code"
        note = f"; the {reader} never reads the {unused} in parentheses" if unused else ""
        count = counted(len(parameters), "parameter")
        yield from self.wrapped(f"native signature: {count}{note}", "  ", "    ")
        rows = []
        # The parts of an argument share a row, and so do neighbours that have no parts.
        for owner, pairs in groupby(enumerate(parameters), lambda p: p[1].part and p[1].argument):
            positions, group = zip(*pairs, strict=True)
            names = [p.part or p.name if p.used else f"({p.part or p.name})" for p in group]
            span = "-".join(map(str, dict.fromkeys((positions[0], positions[-1]))))
            rows.append((span, owner and f"{owner}: ", (" " if owner else ", ").join(names)))
        width = max(len(span) for span, _, _ in rows)
        for span, owner, listed in rows:
            start = f"    {span.ljust(width)}  {owner}"
            yield from self.wrapped(listed, start, " " * len(start))


def _heading(text: str, width: int) -> list[str]:
    """Broken between parameters."""
    lines: list[str] = []
    for part in re.split(r"(?<=,) (?=\w+: )| (?=-> )", printable(text)):
        if lines and len(lines[-1]) + len(part) < width:
            lines[-1] += f" {part}"
        else:
            lines += _wrap(part, width, "    " * bool(lines), "    ")
    return lines


def _nested(rows: Iterable[tables.Row]) -> Iterator[tables.Row]:
    """All but the first are indented."""
    return (("  " * (n > 0) + label, *cells) for n, (label, *cells) in enumerate(rows))


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


def _wrap(text: str, width: int, first: str, later: str) -> list[str]:
    wrapper = textwrap.TextWrapper(width, first, later, break_on_hyphens=False)
    return wrapper.wrap(text) or [first.rstrip()]
