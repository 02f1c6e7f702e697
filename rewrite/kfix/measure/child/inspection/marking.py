"""Collects marks on lines, and sorts them by the kernel that they belong to."""

from collections.abc import Iterable

from ...inspection_results import Mark, MarkKind, Obstacle
from .source_map import Frame, SourceMap

# On one line, the first kind makes the second not worth telling.
_IMPLIED: tuple[tuple[MarkKind, MarkKind], ...] = (
    ("allocation", "refcount"),
    ("vectorised", "not-vectorised"),
)


class Marks:
    def __init__(self, sources: SourceMap) -> None:
        self.sources = sources
        self._marks: dict[Frame, dict[MarkKind, Mark]] = {}

    def add(
        self,
        frame: Frame,
        kind: MarkKind,
        text: str,
        obstacle: Obstacle | None = None,
        related: Iterable[Frame] = (),
    ) -> None:
        """The first mark of each kind on a statement stays."""
        frame = self.sources.statement_start(frame)
        lines = {self.sources.statement_start(f).line for f in related if f.file == frame.file}
        mark = Mark(frame.line, kind, text, obstacle, tuple(sorted(lines - {frame.line})))
        self._marks.setdefault(frame, {}).setdefault(kind, mark)

    def has(self, frame: Frame, kind: MarkKind) -> bool:
        return kind in self._marks.get(self.sources.statement_start(frame), {})

    def name_at(self, frame: Frame) -> str:
        definition = self.sources.kernel_at(frame)
        return definition.node.name if definition else "a function"

    def found(self) -> list[tuple[Frame, Mark]]:
        return [
            (frame, mark)
            for frame, marks in self._marks.items()
            for kind, mark in marks.items()
            if not any(kind == weaker and stronger in marks for stronger, weaker in _IMPLIED)
        ]
