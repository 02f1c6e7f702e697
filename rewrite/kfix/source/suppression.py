"""`# kfix: ignore` comments."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from kfix.errors import InputError
from kfix.source.text import SourceText, comments_in

DIRECTIVE = re.compile(r"#\s*kfix:\s*ignore\b(?:\s*\[([^\]]*)\])?")


class Suppressions:
    def __init__(self, source: SourceText, rule_names: Collection[str]) -> None:
        self._rules_by_line: dict[int, Collection[str]] = {}
        if not any("kfix:" in line for line in source.lines):
            return
        for line, comment in comments_in(source.lines).items():
            if directive := DIRECTIVE.search(comment):
                named = (directive[1] or "").replace(",", " ").split()
                for name in named:
                    if name not in rule_names:
                        message = f"unknown rule '{name}'; `kfix rules` lists them"
                        raise InputError(message, source.path, line)
                while line < len(source.lines) and source.lines[line - 1].lstrip()[:1] in ("#", ""):
                    line += 1  # on a line of its own, it is about the code below
                self._rules_by_line[line] = {
                    *self._rules_by_line.get(line, ()),
                    *(named or rule_names),
                }

    def covers(self, statement: ast.stmt, rule: str) -> bool:
        """Whether a comment on the statement (on the header, if it has a body) silences `rule`."""
        if not self._rules_by_line:
            return False
        first = min(
            [statement.lineno, *(d.lineno for d in getattr(statement, "decorator_list", []))]
        )
        last = statement.end_lineno or first
        if body := getattr(statement, "body", None):
            last = max(statement.lineno, body[0].lineno - 1)
        return any(rule in self._rules_by_line.get(line, ()) for line in range(first, last + 1))

    def any_within(self, node: ast.stmt | ast.expr) -> bool:
        last = node.end_lineno or node.lineno
        return any(node.lineno <= line <= last for line in self._rules_by_line)
