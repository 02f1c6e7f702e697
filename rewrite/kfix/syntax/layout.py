"""How the author laid a kernel out: the LibCST nodes behind each of its `ast` statements."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from kfix.source.text import SourceText


class UnprintableError(Exception):
    """The kernel cannot be printed without changing text that no rule touched."""


@dataclass(frozen=True)
class Written:
    """One statement as written."""

    node: cst.CSTNode
    leading: Sequence[cst.EmptyLine] = ()
    trailing: cst.TrailingWhitespace | None = None
    line: cst.SimpleStatementLine | None = None
    on_line: Sequence[ast.stmt] = ()  # all the statements that share `line`


class Layout:
    def __init__(self, source: SourceText, function: ast.FunctionDef) -> None:
        self.first, self.last = function.lineno, function.end_lineno or function.lineno
        self.indent = source.indent(self.first)
        body_indent = source.indent(function.body[0].lineno)
        self.unit = body_indent.removeprefix(self.indent) or "    "
        self._prefix = "if 1:\n" if self.indent else ""
        self.lines = source.lines[self.first - 1 : self.last]
        text = self._prefix + "\n".join(self.lines) + "\n"
        try:
            self._module = cst.parse_module(text)
        except cst.ParserSyntaxError as error:
            raise UnprintableError(f"LibCST cannot parse it: {error.message}") from None
        if self._module.code != text:
            raise UnprintableError("LibCST would not print its spacing back as it is")
        top = self._module.body[0]
        self.definition = cst.ensure_type(
            cst.ensure_type(top, cst.If).body.body[0] if self.indent else top, cst.FunctionDef
        )
        self.written: dict[ast.stmt, Written] = {}
        self._pair(function.body, self.definition.body)

    def with_body(self, body: cst.BaseSuite) -> list[str]:
        """The kernel's lines, from `def` on, with another body."""
        module = cst.ensure_type(self._module.deep_replace(self.definition.body, body), cst.Module)
        return module.code.removeprefix(self._prefix).removesuffix("\n").split("\n")

    def _pair(self, statements: Sequence[ast.stmt], suite: cst.BaseSuite) -> None:
        remaining = list(statements)
        for item in [suite] if isinstance(suite, cst.SimpleStatementSuite) else suite.body:
            if not isinstance(item, (cst.SimpleStatementLine, cst.SimpleStatementSuite)):
                self._pair_compound(remaining.pop(0), item)
                continue
            group, remaining = remaining[: len(item.body)], remaining[len(item.body) :]
            line = item if isinstance(item, cst.SimpleStatementLine) else None
            for statement, small in zip(group, item.body, strict=True):
                leading = line.leading_lines if line and statement is group[0] else ()
                trailing = item.trailing_whitespace if statement is group[-1] else None
                if trailing and trailing.comment and trailing.whitespace.empty:
                    trailing = trailing.with_changes(whitespace=cst.SimpleWhitespace("  "))
                self.written[statement] = Written(small, leading, trailing, line, group)

    def _pair_compound(self, statement: ast.stmt, node: cst.CSTNode) -> None:
        self.written[statement] = Written(node, getattr(node, "leading_lines", ()))
        if isinstance(node, (cst.If, cst.For, cst.While, cst.FunctionDef)):
            self._pair(getattr(statement, "body", []), node.body)
        if isinstance(statement, (ast.If, ast.For, ast.While)):
            other = getattr(node, "orelse", None)
            if isinstance(other, cst.If):
                self._pair_compound(statement.orelse[0], other)
            elif other:
                self._pair(statement.orelse, other.body)
