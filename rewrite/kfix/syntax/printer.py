"""A rewritten kernel as text. Statements that no rule touched keep their LibCST nodes."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence

import libcst as cst

from kfix.source.text import SourceText, Splice, comments_in
from kfix.syntax import style
from kfix.syntax.comments import Comments
from kfix.syntax.decorators import decorator_lines
from kfix.syntax.layout import Layout, UnprintableError
from kfix.syntax.render import Renderer
from kfix.syntax.tree import anchor, blocks, origin, parameters, same_code
from kfix.syntax.wrap import Wrapper


def print_kernel(
    source: SourceText, function: ast.FunctionDef, line_length: int | None, is_whole: bool = True
) -> Splice:
    """Print `function`, and check that the text says what the tree does, with every comment."""
    layout = Layout(source, origin(function))
    printer = _Printer(source, layout, function, line_length or style.line_length(source), is_whole)
    lines = printer.lines()
    if is_whole and printer.comments.adopt_lost(lines):
        lines = printer.lines()
    lost = Counter(comments_in(layout.lines).values()) - Counter(comments_in(lines).values())
    if is_whole and lost:
        raise UnprintableError("a comment would be lost")
    parsed = ast.parse("if 1:\n" * bool(layout.indent) + "\n".join(lines) + "\n").body[0]
    printed = parsed.body[0] if isinstance(parsed, ast.If) else parsed
    if not same_code(getattr(printed, "body", None), function.body):
        raise AssertionError("the printed kernel is not the rewritten one")
    written = origin(function).decorator_list
    if same_code(function.decorator_list, written):
        return Splice(layout.first, layout.last, lines)
    (old,), (new,) = written, function.decorator_list
    above = printer.decorator(new)
    if not same_code(ast.parse("\n".join(above)[1:], mode="eval").body, new):
        raise AssertionError("the printed decorator is not the rewritten one")
    between = source.lines[old.end_lineno : layout.first - 1]
    return Splice(old.lineno, layout.last, [*(layout.indent + n for n in above), *between, *lines])


def print_copy(
    source: SourceText,
    function: ast.FunctionDef,
    name: str,
    line_length: int | None,
    is_whole: bool,
) -> list[str]:
    """A module-level kernel under another name, with its decorators. Its parameters may differ."""
    written, lines = origin(function), print_kernel(source, function, line_length, is_whole).lines
    module = cst.parse_module("\n".join(lines))
    definition = cst.ensure_type(module.body[0], cst.FunctionDef)
    if not is_whole or parameters(function) != parameters(written):
        listed = ast.unparse(function.args)
        is_long = len(f"def {name}({listed}):") > (line_length or style.line_length(source))
        indent = source.indent(written.body[0].lineno)
        listed = f"\n{indent}{listed}\n" if is_long else listed
        header = cst.ensure_type(cst.parse_statement(f"def f({listed}): pass"), cst.FunctionDef)
        definition = header.with_changes(body=definition.body)
    copy = definition.with_changes(name=cst.Name(name))
    above = source.lines[written.decorator_list[0].lineno - 1 : written.lineno - 1]
    return [*above, *module.with_changes(body=[copy]).code.split("\n")]


class _Printer:
    def __init__(
        self,
        source: SourceText,
        layout: Layout,
        function: ast.FunctionDef,
        line_length: int,
        is_whole: bool,
    ) -> None:
        self._source, self._layout, self._function = source, layout, function
        self._room = line_length - len(layout.indent.expandtabs(4))
        self._step = len(layout.unit.expandtabs(4))
        spellings = style.spellings(source, origin(function))
        self._renderer = Renderer(source, style.quote(source), spellings)
        self._wrapper = Wrapper(self._renderer, layout.unit)
        self.comments = Comments(layout, function.body, is_whole)

    def lines(self) -> list[str]:
        body = self._suite(self._function.body, self._layout.definition.body, (), self._room)
        return self._layout.with_body(body)

    def decorator(self, node: ast.expr) -> list[str]:
        return decorator_lines(self._renderer, node, self._layout.unit, self._room)

    def _suite(
        self,
        block: Sequence[ast.stmt],
        written: cst.BaseSuite | None,
        was: Sequence[ast.stmt],
        room: int,
    ) -> cst.BaseSuite:
        if isinstance(written, cst.SimpleStatementSuite) and self._stands_whole(block, was):
            return written
        items: list[cst.BaseStatement] = []
        position = 0
        while position < len(block):
            statement = block[position]
            old = self._layout.written.get(origin(statement))
            group = block[position : position + len(old.on_line)] if old else ()
            item: cst.BaseStatement
            if old and old.line and self._stands_whole(group, old.on_line):
                item, position = old.line, position + len(group)
            else:
                item, position = self._statement(statement, room - self._step), position + 1
            items.append(item.with_changes(leading_lines=self.comments.leading[statement]))
        if isinstance(written, cst.IndentedBlock):
            return written.with_changes(body=items)
        return cst.IndentedBlock(items, indent=self._layout.unit)

    def _stands_whole(self, group: Sequence[ast.stmt], was: Sequence[ast.stmt]) -> bool:
        """Whether `group` is exactly the statements of one written line, in their old place."""
        if [anchor(s) for s in group] != list(was) or not same_code(list(group), list(was)):
            return False
        in_suite = self._layout.written[was[0]].line is None
        return not any(self.comments.leading[s] for s in (group if in_suite else group[1:]))

    def _statement(self, statement: ast.stmt, room: int) -> cst.BaseStatement:
        old = self._layout.written.get(origin(statement))
        if isinstance(statement, (ast.If, ast.For, ast.While)):
            return self._compound(statement, old.node if old else None, room)
        if old and isinstance(old.node, cst.BaseCompoundStatement):
            return old.node
        line = cst.parse_statement(self._simple_text(statement, room))
        trailing = self.comments.trailing.get(statement)
        return line.with_changes(trailing_whitespace=trailing) if trailing else line

    def _simple_text(self, statement: ast.stmt, room: int) -> str:
        old = origin(statement)
        if old in self._layout.written and old.lineno != old.end_lineno:
            text = self._renderer.text(statement, keep_breaks=True)
            text = text.replace("\n" + self._source.indent(old.lineno), "\n")
            fits = max(map(len, text.split("\n"))) <= room
            if fits and "\\\n" not in text and "\n" in text:
                return text
        return self._wrapper.statement(statement, room)

    def _compound(
        self, statement: ast.If | ast.For | ast.While, old: cst.CSTNode | None, room: int
    ) -> cst.BaseCompoundStatement:
        was = origin(statement)
        if not isinstance(old, (cst.If, cst.For, cst.While)):
            old = None
        old_body, old_else = blocks(was) if old else ([], [])
        header = old if old and _same_header(statement, was) else self._header(statement, room)
        body = self._suite(statement.body, old.body if old else None, old_body, room)
        written_else = old.orelse if old and isinstance(old.orelse, cst.Else) else None
        other: cst.CSTNode | None = None
        match statement.orelse:
            case []:
                pass
            case [ast.If() as only] if isinstance(statement, ast.If) and not written_else:
                other = self._statement(only, room)
                other = other.with_changes(leading_lines=self.comments.leading[only])
            case block if written_else:
                suite = self._suite(block, written_else.body, old_else, room)
                other = written_else.with_changes(body=suite)
            case block:
                other = cst.Else(self._suite(block, None, (), room))
        return header.with_changes(body=body, orelse=other)

    def _header(
        self, statement: ast.If | ast.For | ast.While, room: int
    ) -> cst.BaseCompoundStatement:
        if isinstance(statement, ast.For):
            head, subject = f"for {self._renderer.text(statement.target)} in ", statement.iter
        else:
            head, subject = "if " if isinstance(statement, ast.If) else "while ", statement.test
        text = self._wrapper.expression(subject, room - len(head) - 1, room)
        if isinstance(subject, (ast.NamedExpr, ast.Tuple)) and not text.startswith("("):
            text = f"({text})"
        header = cst.parse_statement(f"{head}{text}: pass")
        assert isinstance(header, cst.BaseCompoundStatement)
        return header


def _same_header(new: ast.stmt, old: ast.stmt) -> bool:
    fields = ("target", "iter") if isinstance(new, ast.For) else ("test",)
    return type(new) is type(old) and all(
        same_code(getattr(new, field), getattr(old, field)) for field in fields
    )
