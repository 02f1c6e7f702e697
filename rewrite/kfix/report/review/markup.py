"""Putting names and source text into Markdown so that they stay text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kfix.report.terminal import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$!#]|^[-+=]|(?<=\d)[.)](?= )")
_LINKED = re.compile(r"(\S*(?:@|://|www\.|#\d)\S*)")  # GitHub links these even when escaped


def code(text: str) -> str:
    text = printable(text)
    ticks = _ticks(text, 1)
    pad = " " * (len(ticks) > 1 or text != text.strip())
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def inline(message: str) -> str:
    """A message, in which backticks quote code."""
    parts = message.split("`")
    if len(parts) % 2 == 0 or "``" in message:
        return code(message)
    marked = "".join(code(part) if n % 2 else _plain(part) for n, part in enumerate(parts))
    return code(message) if "``" in marked else marked  # touching spans would read as one


def fenced(language: str, lines: Sequence[str]) -> str:
    ticks = _ticks("\n".join(lines), 3)
    return "\n".join([ticks + language, *lines, ticks])


def table(rows: Sequence[Sequence[str]]) -> str:
    """Of cells in Markdown. A column that is empty below its heading is left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    heading, *body = (
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in zip(*columns, strict=True)
    )
    return "\n".join([heading, "|" + "---|" * len(columns), *body])


def _plain(text: str) -> str:
    parts = _LINKED.split(printable(text))
    return "".join(code(p) if n % 2 else _MARKUP.sub(r"\\\g<0>", p) for n, p in enumerate(parts))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
