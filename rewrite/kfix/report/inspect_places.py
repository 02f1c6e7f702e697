"""Lines as their author counts them: in a notebook, within a cell."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kfix.measure.inspection_results import Mark
from kfix.results import FileResult


class Places:
    """For the lines of one kernel, which lie in one cell."""

    def __init__(self, path: Path, line: int, results: Sequence[FileResult]) -> None:
        self.result = next((result for result in results if Path(result.path) == path), None)
        self.cell, self.line = self.result.place(line) if self.result else (None, line)
        self._path, self._offset = path, line - self.line

    def __str__(self) -> str:
        return f"{self._path}{f':cell {self.cell}' if self.cell else ''}:{self.line}"

    def number(self, line: int, first_line: int) -> int:
        """In a notebook, both sides count from the line at which the original starts."""
        return line if self.cell is None else line - first_line + self.line

    def wording(self, mark: Mark, first_line: int) -> str:
        if mark.kind == "fused" and mark.related:
            return f"{mark.text} of line {self.number(mark.related[0], first_line)}"
        return mark.text

    def listed(self, lines: Sequence[int]) -> str:
        """Some of the original's."""
        numbers = ", ".join(str(line - self._offset) for line in lines)
        return f"line{'s' * (len(lines) > 1)} {numbers}"
