"""Which rewritten statement each comment and blank line belongs with."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Sequence

import libcst as cst

from kfix.source.text import comments_in
from kfix.syntax.layout import Layout
from kfix.syntax.tree import anchor, blocks, origin, own_nodes, remark_of, walk, walk_statements


def _comment_line(text: str) -> cst.EmptyLine:
    return cst.EmptyLine(comment=cst.Comment(text))


class Comments:
    def __init__(self, layout: Layout, body: Sequence[ast.stmt], is_whole: bool = True) -> None:
        """Unless the body `is_whole`, the comments of statements that it lacks are left out."""
        self._layout = layout
        self._statements = list(walk_statements(body))
        self._first_at: dict[ast.stmt | None, ast.stmt] = {}
        self._holder: dict[ast.AST | None, ast.stmt] = {}
        for statement in self._statements:
            self._first_at.setdefault(anchor(statement), statement)
            for node in (statement, *own_nodes(statement)):
                self._holder.setdefault(origin(node), statement)
        self.leading: dict[ast.stmt, list[cst.EmptyLine]] = defaultdict(list)
        self.trailing: dict[ast.stmt, cst.TrailingWhitespace] = {}
        self._homes: dict[ast.stmt, ast.stmt] = {}
        self._openers = {b[0] for s in self._statements for b in blocks(s) if b} | {body[0]}
        self._spacing: dict[ast.stmt, Sequence[cst.EmptyLine]] = {}
        for old in (s for s in layout.written if is_whole or s in self._first_at):
            if not isinstance(self._holder.get(old), ast.FunctionDef) or old in self._first_at:
                self._place(old)
        for home, blank in self._spacing.items():
            if not self.leading[home] or self.leading[home][0].comment:
                self.leading[home][:0] = blank
        told = set(comments_in(layout.lines).values())
        for statement in self._statements:
            if (remark := remark_of(statement)) and remark not in told:
                self.leading[statement].append(_comment_line(remark))
                told.add(remark)

    def adopt_lost(self, printed: Sequence[str]) -> bool:
        """Give each comment missing from `printed` a line above the nearest statement."""
        kept = Counter(comments_in(printed).values())
        lost = False
        for line, text in comments_in(self._layout.lines, self._layout.first).items():
            kept[text] -= 1
            if kept[text] < 0:
                before = [old for old in self._homes if old.lineno <= line]
                home = self._homes[before[-1]] if before else self._statements[0]
                self.leading[home].append(_comment_line(text))
                lost = True
        return lost

    def _place(self, old: ast.stmt) -> None:
        written = self._layout.written[old]
        home = self._homes[old] = self._first_at.get(old) or self._home_of_removed(old)
        if old in self._first_at:
            if home in self._openers and anchor(home) is old and self._follows_code(old):
                self.leading[home] += _without_first_blanks(written.leading)
            else:
                self.leading[home] += written.leading
        else:
            self.leading[home] += [
                _comment_line(n.comment.value) for n in written.leading if n.comment
            ]
            following = self._following(old)
            if (
                written.leading
                and not written.leading[0].comment
                and following not in self._openers
            ):
                self._spacing[following] = written.leading[:1]
            if isinstance(old, ast.FunctionDef) and (docstring := ast.get_docstring(old)):
                lines = docstring.splitlines()
                self.leading[home] += [_comment_line(f"# {line}".rstrip()) for line in lines]
        if written.trailing and written.trailing.comment:
            heirs = [s for s in self._statements if origin(s) is old and not blocks(s)]
            if heirs and heirs[0] not in self.trailing:
                self.trailing[heirs[0]] = written.trailing
            else:
                self.leading[home].append(_comment_line(written.trailing.comment.value))

    def _follows_code(self, old: ast.stmt) -> bool:
        """Whether `old` had a statement above it in its block, so that its gap was to that."""
        blocks_written = (b for s in self._layout.written for b in blocks(s))
        first_of_kernel = next(iter(self._layout.written))
        return old is not first_of_kernel and not any(b and b[0] is old for b in blocks_written)

    def _home_of_removed(self, old: ast.stmt) -> ast.stmt:
        """Comments follow the code that they were about, if any of it went somewhere."""
        holders = {self._holder[node] for node in walk(old) if node in self._holder}
        holder = next((s for s in self._statements if s in holders), None)
        if holder is None:
            return self._following(old)
        return holder if origin(holder) is old else self._first_at[anchor(holder)]

    def _following(self, old: ast.stmt) -> ast.stmt:
        place = (old.lineno, old.col_offset)
        later = (s for at, s in self._first_at.items() if at and (at.lineno, at.col_offset) > place)
        return next(later, self._statements[-1])


def _without_first_blanks(lines: Sequence[cst.EmptyLine]) -> Sequence[cst.EmptyLine]:
    start = next((n for n, line in enumerate(lines) if line.comment), len(lines))
    return lines[start:]
