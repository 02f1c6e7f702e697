"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from kfix.report.review.diagnostics import Diagnostic, diagnostics
from kfix.report.review.model import Review

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_IN_PROPERTY = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


def render(review: Review) -> str:
    return "".join(map(_command, diagnostics(review)))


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
