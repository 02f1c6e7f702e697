"""Pointing at the `wrappers` setting, where a wrapper cannot be read."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kfix.results import KERNEL, Finding
from kfix.settings import Settings
from kfix.source.suppression import DIRECTIVE
from kfix.source.text import SourceText


@dataclass(frozen=True)
class UnreadWrapper:
    wrapper: ast.expr
    function: str  # the qualified name of what it is applied to
    lines: range  # where a comment can silence the hint


def wrapper_hints(
    unread: Sequence[UnreadWrapper], source: SourceText, settings: Settings
) -> Iterator[Finding]:
    """One for each wrapper, at its first use."""
    told = set()
    for use in sorted(unread, key=lambda use: use.wrapper.lineno):
        node, name = use.wrapper, ast.unparse(use.wrapper)
        directives = (DIRECTIVE.search(source.lines[line - 1]) for line in use.lines)
        is_silenced = any(directive and not directive[1] for directive in directives)
        if name not in told and settings.covers(use.function) and not is_silenced:
            told.add(name)
            message = (
                f"kfix cannot tell how `{name}` compiles `{use.function}`; if it is with Numba,"
                " give the decorator and all its options in the `wrappers` setting, as in"
                f' `wrappers = {{ "{name}" = "njit(parallel=True)" }}`'
            )
            column = source.column(node.lineno, node.col_offset) + 1
            yield Finding(node.lineno, column, "hint", KERNEL, message, use.function)
