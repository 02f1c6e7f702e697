"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from collections.abc import Sequence

from kfix.report.review.diagnostics import MEASUREMENT, RUN, Diagnostic, diagnostics
from kfix.report.review.model import Review

_MOST_SHOWN = 10  # of each level in one step; later ones reach only the log
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_IN_PROPERTY = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


def render(review: Review) -> str:
    found = diagnostics(review)
    for level in _COMMANDS:
        if len(alike := [d for d in found if d.level == level]) > _MOST_SHOWN:
            found = [d for d in found if d.level != level] + _with_summary(alike)
    return "".join(map(_command, found))


def _with_summary(alike: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The last annotation that GitHub shows names those that it drops."""
    ranked = sorted(alike, key=lambda found: found.rule not in (RUN, MEASUREMENT))
    shown, dropped = ranked[: _MOST_SHOWN - 1], ranked[_MOST_SHOWN - 1 :]
    level = alike[0].level
    heading = (
        f"GitHub shows {_MOST_SHOWN} {_COMMANDS[level]}s a step. Its log has {len(dropped)} more:"
    )
    places = (":".join(str(part) for part in (d.path, d.line) if part) for d in dropped)
    lines = (f"{place} ({d.rule})".lstrip() for place, d in zip(places, dropped, strict=True))
    return [*shown, Diagnostic(level, RUN, "\n".join([heading, *lines])), *dropped]


def _command(found: Diagnostic) -> str:
    properties = {
        "title": f"kfix ({found.rule})",
        "file": found.path,
        "line": found.line,
        "col": found.column,
    }
    known = ",".join(
        f"{name}={str(value).translate(_IN_PROPERTY)}"
        for name, value in properties.items()
        if value
    )
    return f"::{_COMMANDS[found.level]} {known}::{found.message.translate(_IN_MESSAGE)}\n"
