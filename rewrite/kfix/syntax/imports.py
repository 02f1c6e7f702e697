"""Adding the imports that rewritten kernels need."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection
from dataclasses import dataclass

from kfix.source.text import SourceText, Splice
from kfix.syntax.tree import is_docstring


@dataclass(frozen=True, order=True)
class Import:
    """`import module as name`, or `from module import name` if `member`."""

    module: str
    name: str
    member: bool

    @property
    def meaning(self) -> str:
        return f"{self.module}.{self.name}" if self.member else self.module

    def __str__(self) -> str:
        if self.member:
            return f"from {self.module} import {self.name}"
        return f"import {self.module}" + f" as {self.name}" * (self.name != self.module)


def import_splices(source: SourceText, wanted: Collection[Import]) -> list[Splice]:
    """Extend a one-line `from` import at the top where there is one; else add a line."""
    body = source.tree.body
    start = int(is_docstring(body[0]))
    definitions = (n for n, s in enumerate(body) if _holds_definition(s))
    head = body[: next(definitions, len(body))]
    imports = [s for s in head if isinstance(s, (ast.Import, ast.ImportFrom))]
    splices, remaining = [], sorted(wanted)
    for statement in imports:
        if isinstance(statement, ast.ImportFrom) and _can_extend(statement):
            names = [i.name for i in remaining if i.member and i.module == statement.module]
            if names:
                splices.append(_extended(source, statement, names))
                remaining = [i for i in remaining if i.name not in names]
    standard = [addition for addition in remaining if _is_standard(addition.module)]
    topmost = _among_standard(body, imports, standard) if standard else None
    remaining = [addition for addition in remaining if not (topmost and addition in standard)]
    if remaining:
        line = _line_for_new_imports(body, imports, start)
        earlier = (s for s in reversed(imports) if _sorts_before(s, remaining[0].module))
        if all(addition.module.startswith("numba.") for addition in remaining):
            line = next(((s.end_lineno or 0) + 1 for s in earlier if _ends_line(s, body)), line)
        splices.append(Splice(line, line - 1, [str(addition) for addition in remaining]))
    return [*splices, topmost] if topmost else splices  # of two at one line, the later goes above


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _module_of(statement: ast.Import | ast.ImportFrom) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "." * statement.level + (statement.module or "")


def _among_standard(
    body: list[ast.stmt], imports: list[ast.Import | ast.ImportFrom], additions: list[Import]
) -> Splice | None:
    """Where isort has the standard library: in a first group, with `import` before `from`."""
    lines = list(map(str, additions))
    for statement in (s for s in imports if _module_of(s) != "__future__"):
        module, position = _module_of(statement), body.index(statement)
        is_earlier = _is_standard(module) and module < additions[0].module
        if is_earlier and isinstance(statement, ast.Import):
            continue
        if statement.col_offset:
            return None
        previous = body[position - 1] if position else None
        if _is_standard(module):
            return Splice(statement.lineno, statement.lineno - 1, lines)
        if isinstance(previous, ast.Import) and _is_standard(_module_of(previous)):
            return Splice((previous.end_lineno or 0) + 1, previous.end_lineno or 0, lines)
        return Splice(statement.lineno, statement.lineno - 1, [*lines, ""])
    return None


def _sorts_before(statement: ast.Import | ast.ImportFrom, module: str) -> bool:
    own = _module_of(statement)
    return isinstance(statement, ast.ImportFrom) and own.split(".")[0] == "numba" and own < module


def _ends_line(statement: ast.stmt, body: list[ast.stmt]) -> bool:
    following = body[body.index(statement) + 1 :]
    return bool(following) and following[0].lineno > (statement.end_lineno or 0)


def _holds_definition(statement: ast.stmt) -> bool:
    """Whether a kernel may be defined, and so compiled, by this statement."""
    is_fallback = isinstance(statement, ast.Try) and not any(map(_holds_definition, statement.body))
    return not is_fallback and any(isinstance(n, ast.FunctionDef) for n in ast.walk(statement))


def _can_extend(statement: ast.ImportFrom) -> bool:
    return not statement.level and statement.names[0].name != "*"


def _extended(source: SourceText, statement: ast.ImportFrom, names: list[str]) -> Splice:
    last = statement.names[-1]
    number = last.end_lineno or last.lineno
    line, cut = source.lines[number - 1], source.column(number, last.end_col_offset or 0)
    on_own_lines = len(statement.names) == len({n.lineno for n in statement.names})
    if on_own_lines and line[cut:] == "," and line[:cut].strip().isidentifier():
        return Splice(number + 1, number, [f"{source.indent(number)}{name}," for name in names])
    return Splice(number, number, [", ".join([line[:cut], *names]) + line[cut:]])


def _line_for_new_imports(
    body: list[ast.stmt], imports: list[ast.Import | ast.ImportFrom], start: int
) -> int:
    """Above the import of Numba, where sorted imports have NumPy; else above the first code."""
    starts_line = [s for s in imports if s.col_offset == 0]
    for statement in starts_line:
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith("numba"):
            return statement.lineno
    if imports and imports[-1] is not body[-1]:
        following = body[body.index(imports[-1]) + 1]
        if following.lineno > (imports[-1].end_lineno or 0):
            return (imports[-1].end_lineno or 0) + 1
    first = next(
        s for s in body[start:] if s.col_offset == 0 and getattr(s, "module", None) != "__future__"
    )
    return min([first.lineno, *(d.lineno for d in getattr(first, "decorator_list", []))])
