"""Fitting Markdown reports into one comment, by leaving out whole sections."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kfix.report.terminal import counted

_LIMIT = 60_000  # GitHub refuses a comment of more than 65,536 characters
_LEFT_OUT = "To fit in a comment, this leaves out "
_LAST_WORDS = re.compile(rf"\n\n{_LEFT_OUT}(\d+) sections?\.\Z")
_SECTION = re.compile(r"\n\n(?=### )")  # never inside a diff, whose lines all have a prefix


def within_limit(blocks: Sequence[str]) -> str:
    return _fitted([(0, block) for block in blocks], 0)


def joined(reports: Sequence[str]) -> str:
    """Each report's verdict and table get room first, then the sections in order."""
    blocks, left_out = [], 0
    for report in reports:
        text, *count = _LAST_WORDS.split(report.rstrip("\n"))
        left_out += int(count[0]) if count else 0
        head, *sections = _SECTION.split(text)
        title, _, verdict = head.partition("\n\n")
        verdict, _, details = verdict.partition("\n\n")
        blocks += [(0, title), (0, verdict), (1, details), *((2, s) for s in sections)]
    return _fitted(blocks, left_out)


def _fitted(blocks: Sequence[tuple[int, str]], left_out: int) -> str:
    """Blocks keep their order. Those of a lower rank get room first."""
    kept, room = {}, _LIMIT
    for place, (_, block) in sorted(enumerate(blocks), key=lambda item: item[1][0]):
        if block and len(block) + 2 <= room:
            kept[place] = block
            room -= len(block) + 2
        elif block:
            left_out += 1
    last_words = [f"{_LEFT_OUT}{counted(left_out, 'section')}."] * bool(left_out)
    return "\n\n".join([*(kept[place] for place in sorted(kept)), *last_words]) + "\n"
