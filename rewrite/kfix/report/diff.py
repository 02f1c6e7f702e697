"""Unified diffs, in the file's own bytes, that `git apply` accepts."""

from __future__ import annotations

import difflib
import io
import os
import re
from pathlib import Path

from kfix.results import FileResult

_COLOURS = {b"+": b"32", b"-": b"31", b"@": b"36"}


def unified_diff(result: FileResult) -> bytes:
    """A notebook's is by cell, so it is for reading only."""
    name = git_path(result.path).lstrip("/")
    if result.notebook is None:
        return _diff(name, result.original, result.rewritten)
    return b"".join(
        _diff(f"{name}:cell {cell.number}", _ended(cell.text), _ended(text))
        for cell, text in result.notebook.changed_cells(result.rewritten)
    )


def diff_text(result: FileResult) -> str:
    encoding = result.encoding.removesuffix("-sig")  # a BOM is part of the first line in a diff
    return unified_diff(result).decode(encoding, "replace")


def _ended(text: str) -> bytes:
    return text.removesuffix("\n").encode() + b"\n"


def _diff(name: str, original: bytes, rewritten: bytes) -> bytes:
    # Only a line feed ends a line for git.
    before, after = (io.BytesIO(data).readlines() for data in (original, rewritten))
    lines = difflib.diff_bytes(
        difflib.unified_diff, before, after, _label("a", name), _label("b", name)
    )
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in lines
    )


def coloured(diff: bytes) -> bytes:
    def paint(line: bytes) -> bytes:
        colour = b"1" if re.match(rb'--- "?a/|\+\+\+ "?b/', line) else _COLOURS.get(line[:1])
        return b"\x1b[%sm%s\x1b[0m" % (colour, line) if colour else line

    return b"\n".join(map(paint, diff.split(b"\n")))


def git_path(path: str) -> str:
    """Relative to the current folder, and not through a symlink, which git will not follow."""
    real, here = Path(path).resolve(), Path.cwd().resolve()
    return (real.relative_to(here) if real.is_relative_to(here) else Path(path)).as_posix()


def _label(side: str, name: str) -> bytes:
    label = os.fsencode(f"{side}/{name}")
    if re.search(rb'["\\\x00-\x1f]', label):
        return b'"%s"' % re.sub(rb'["\\\x00-\x1f]', lambda m: b"\\%03o" % m[0][0], label)
    return label + b"\t" * (b" " in label)
