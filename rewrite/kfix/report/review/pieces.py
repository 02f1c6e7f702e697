"""A file and its rewrite, cut at the same places: around each kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kfix.results import FileResult, KernelSummary
from kfix.source.text import SourceText
from kfix.versions.functions import Key, first_line, functions


@dataclass(frozen=True, eq=False)
class Piece:
    kernel: KernelSummary | None  # None for what lies between kernels, such as imports
    line: int  # where it starts in the original
    before: Sequence[bytes]  # lines, with their ends
    after: Sequence[bytes]

    @property
    def changed(self) -> bool:
        return self.before != self.after


def pieces(result: FileResult) -> list[Piece]:
    """Joined, they give each side's exact bytes."""
    before, after = (data.splitlines(keepends=True) for data in (result.original, result.rewritten))
    new_spans = _spans(result.rewritten)
    found, old_end, new_end = [], 0, 0
    for kernel, key, old in _kernel_spans(result):
        new = new_spans[key]
        found += [
            Piece(None, old_end + 1, before[old_end : old.start], after[new_end : new.start]),
            Piece(kernel, old.start + 1, before[old], after[new]),
        ]
        old_end, new_end = old.stop, new.stop
    return [*found, Piece(None, old_end + 1, before[old_end:], after[new_end:])]


def edits_since(earlier: FileResult | None, current: FileResult) -> list[Piece]:
    """Each kernel as it was and as it is. `line` is in the current file."""
    before = earlier.original.decode(earlier.encoding) if earlier else ""
    old_lines = before.encode(current.encoding, "replace").splitlines()
    new_lines = current.original.splitlines()
    old_spans = _spans(earlier.original) if earlier else {}
    return [
        Piece(kernel, new.start + 1, old_lines[old_spans.get(key, slice(0))], new_lines[new])
        for kernel, key, new in _kernel_spans(current)
    ]


def _kernel_spans(result: FileResult) -> Iterator[tuple[KernelSummary, Key, slice]]:
    kernels = {(kernel.name, kernel.line): kernel for kernel in result.kernels}
    for key, span in _spans(result.original).items():
        if kernel := kernels.get((key[0], span.start + 1)):
            yield kernel, key, span


def _spans(data: bytes) -> dict[Key, slice]:
    """Each function's lines, with the indented comments that end it."""
    source, spans = SourceText(data, ""), {}
    for key, function in functions(source.tree).items():
        end = function.end_lineno or function.lineno
        for number, line in enumerate(source.lines[end:], end + 1):
            is_inside = len(source.indent(number)) > function.col_offset
            if is_inside and line.lstrip().startswith("#"):
                end = number
            elif line.strip():
                break
        spans[key] = slice(first_line(function) - 1, end)
    return spans
