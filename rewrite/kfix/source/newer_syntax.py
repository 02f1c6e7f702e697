"""Telling syntax that this Python does not know yet from a slip of the pen."""

from __future__ import annotations

import re
import sys

_FEATURES = (
    ((3, 14), "a template string", r"(?<![\w'\"\\%])(?:[tT][rR]?|[rR][tT])['\"]"),
    ((3, 14), "`except` without parentheses", r"^\s*except\*?\s+[\w.]+(\s*,\s*[\w.]+)+\s*:"),
    ((3, 13), "a type parameter's default", r"\b(?:def|class|type)\s+\w+\s*\[[^\]]*="),
    ((3, 12), "a type parameter list", r"\b(?:def|class)\s+\w+\s*\["),
    ((3, 12), "the `type` statement", r"^\s*type\s+\w+\s*[=\[]"),
    (
        (3, 12),
        "a quote, backslash or line break in an f-string's braces",
        r"\b(?:[fF][rR]?|[rR][fF])(['\"]).*\{[^}]*(?:\1|\\|$)",
    ),
)


def syntax_complaint(error: SyntaxError, line: str) -> str:
    """`line` is the text at which parsing failed."""
    return "; ".join(filter(None, [f"syntax error: {error.msg}", newer_feature(line)]))


def newer_feature(line: str) -> str | None:
    running = sys.version_info[:2]
    for version, feature, pattern in _FEATURES:
        if version > running and re.search(pattern, line[:1000]):
            return (
                f"{feature} needs Python {version[0]}.{version[1]},"
                f" and kfix is running on {running[0]}.{running[1]}"
            )
    return None
