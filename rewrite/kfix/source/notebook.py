"""A Jupyter notebook as one Python script, and the way back to its exact bytes."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from kfix import limits
from kfix.errors import InputError
from kfix.source import broken_cell, json_spans
from kfix.source.magics import as_python

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE_WITH_END = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_HEADER_LINES = 2  # a marker, and a blank line that keeps it apart from the cell's own comments


@dataclass(frozen=True)
class Cell:
    number: int  # from 1, among cells of every type
    text: str
    span: slice  # of its `source` in the JSON
    python: Sequence[str]  # one line for each of the text's
    start: int  # the script's line that holds the first
    fault: SyntaxError | None  # a cell that does not parse has a stand-in that never runs


class Notebook:
    """`script` has the code cells in order, each below a comment that outlasts any rewrite."""

    def __init__(self, data: bytes, path: str) -> None:
        self.data, self.path = data, path
        try:
            self._json = data.decode()
        except UnicodeDecodeError:
            raise InputError("not valid UTF-8, as a notebook must be", path) from None
        self.cells: list[Cell] = []
        start = 1
        code_cells = list(self._code_cells())
        if sum(len(text) for _, text, _ in code_cells) > limits.CODE_BYTES:
            raise InputError(limits.TOO_MUCH_CODE, path)
        for number, text, span in code_cells:
            lines, fault = _LINE_END.split(text), None
            try:
                python = as_python(lines)
            except SyntaxError as error:
                python, fault = broken_cell.stand_in(lines), error
            self.cells.append(Cell(number, text, span, python, start + _HEADER_LINES, fault))
            start += _HEADER_LINES + len(lines)
        self._marker = "# cell"
        while any(self._marker in cell.text for cell in self.cells):
            self._marker += "_"
        self.script = "".join(
            f"{line}\n"
            for cell in self.cells
            for line in (f"{self._marker} {cell.number}", "", *cell.python)
        ).encode()

    def place(self, line: int) -> tuple[Cell, int]:
        """The cell that holds a line of the script, and the line's number within it."""
        cell = self.cells[max(0, bisect_right(self.cells, line, key=lambda c: c.start) - 1)]
        return cell, max(1, line - cell.start + 1)

    def json_line(self, line: int) -> int:
        """The line of the saved file that holds a line of the script."""
        cell, number = self.place(line)
        position, begun = cell.span.start, 1
        for item in json_spans.items(self._json, position) if self._is_list(cell) else ():
            if begun <= number:
                position = item.start
            begun += len(_LINE_END.findall(json.loads(self._json[item])))
        return self._json.count("\n", 0, position) + 1

    def error_at(self, line: int, message: str) -> InputError:
        cell, number = self.place(line)
        located = f"cell {cell.number}, line {number}: {message}"
        return InputError(located, self.path, self.json_line(line))

    def changed_cells(self, script: bytes) -> list[tuple[Cell, str]]:
        """The new text of each cell that differs in a rewrite of the script."""
        parts = re.split(rf"(?m)^{self._marker} \d+\n\n", script.decode())
        if parts[0] or len(parts) != len(self.cells) + 1:
            raise InputError("the rewrite does not fit the notebook's cells", self.path)
        rewritten = (part.split("\n")[:-1] for part in parts[1:])
        return [
            (cell, self._with_magics(cell, lines))
            for cell, lines in zip(self.cells, rewritten, strict=True)
            if lines != cell.python
        ]

    def saved(self, script: bytes) -> bytes:
        """The file, with only the `source` of changed cells written anew."""
        text = self._json
        for cell, source in reversed(self.changed_cells(script)):
            text = text[: cell.span.start] + self._encoded(cell, source) + text[cell.span.stop :]
        return text.encode()

    def _with_magics(self, cell: Cell, python: list[str]) -> str:
        written, old_ends = _LINE_END.split(cell.text), _LINE_END.findall(cell.text)
        lines, ends = list(python), [(old_ends or ["\n"])[0]] * len(python)
        lost = {n for n, line in enumerate(written) if line != cell.python[n]}
        matcher = SequenceMatcher(None, cell.python, python, autojunk=False)
        for was, now, size in matcher.get_matching_blocks():
            lines[now : now + size] = written[was : was + size]
            kept_ends = old_ends[was : was + size]
            ends[now : now + len(kept_ends)] = kept_ends
            lost -= set(range(was, was + size))
        if cell.fault:
            raise self.error_at(cell.start, "the rewrite would change a cell that does not parse")
        if lost:
            message = "the rewrite would change a line that only IPython can read"
            raise self.error_at(cell.start + min(lost), message)
        return "".join(map(str.__add__, lines, [*ends[:-1], ""]))

    def _is_list(self, cell: Cell) -> bool:
        return self._json[cell.span.start] == "["

    def _encoded(self, cell: Cell, source: str) -> str:
        """In the layout that the cell had. Lines that stay keep their escapes."""
        text, is_ascii = self._json, self._json.isascii()
        if not self._is_list(cell):
            return json.dumps(source, ensure_ascii=is_ascii)
        spans = list(json_spans.items(text, cell.span.start))
        spelled = {json.loads(text[span]): text[span] for span in spans}
        opening = text[cell.span.start : spans[0].start]
        between = text[spans[0].stop : spans[1].start] if spans[1:] else "," + opening[1:]
        lines = (
            spelled.get(line) or json.dumps(line, ensure_ascii=is_ascii)
            for line in _LINE_WITH_END.findall(source)
        )
        return opening + between.join(lines) + text[spans[-1].stop : cell.span.stop]

    def _code_cells(self) -> Iterator[tuple[int, str, slice]]:
        document = self._document()
        if not document["cells"] or not _is_python(document):
            return
        listed = json_spans.member(self._json, self._json.index("{"), "cells")
        spans = json_spans.items(self._json, listed.start)
        for number, (cell, span) in enumerate(zip(document["cells"], spans, strict=True), 1):
            match cell:
                case {"metadata": {"vscode": {"languageId": language}}} if language != "python":
                    pass
                case {"cell_type": "code", "source": str() | list() as source} if all(
                    isinstance(part, str) for part in source
                ):
                    yield (
                        number,
                        "".join(source),
                        json_spans.member(self._json, span.start, "source"),
                    )
                case {"cell_type": "markdown" | "raw"}:
                    pass
                case _:
                    message = f"cell {number} lacks a valid `cell_type` or `source`"
                    raise InputError(message, self.path, self._json.count("\n", 0, span.start) + 1)

    def _document(self) -> dict[str, Any]:
        text = self._json.removeprefix("\ufeff")
        try:
            document = json.loads(text) if text.strip() else {"cells": []}
        except json.JSONDecodeError as error:
            message = f"not valid JSON, as a notebook must be: {error.msg}"
            raise InputError(message, self.path, error.lineno, error.colno) from None
        except (RecursionError, ValueError):
            raise InputError("the JSON is too deep, or has too long a number", self.path) from None
        if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
            raise InputError("not a notebook in format 4: it has no list of `cells`", self.path)
        return document


def _is_python(document: Mapping[str, Any]) -> bool:
    match document.get("metadata"):
        case {"kernelspec": {"language": str(name)}} | {"language_info": {"name": str(name)}}:
            return "python" in name.lower() or not name
    return True
