"""The kernels, statements and loops of one side's source files, by line."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from ..project import KernelKey, Project
from ..sources import Side


class Frame(NamedTuple):
    """A line that is running. Inlined code has one for each call on the way, outermost first."""

    file: int
    line: int
    compilation: int | None = None  # the number of the function whose code this is, if known


Frames = tuple[Frame, ...]


@dataclass(frozen=True)
class Definition:
    key: KernelKey
    name: str
    node: ast.FunctionDef
    source: tuple[str, ...]

    @property
    def first_line(self) -> int:
        return _first_line(self.node)

    @property
    def cached(self) -> bool:
        return any(
            isinstance(option, ast.keyword)
            and option.arg == "cache"
            and getattr(option.value, "value", True) is not False
            for decorator in self.node.decorator_list
            for option in ast.walk(decorator)
        )


class SourceMap:
    def __init__(self, project: Project, side: Side) -> None:
        self._project = project
        self._paths = [f.original if side == "original" else f.rewritten for f in project.files]
        self._read: dict[int, tuple[list[Definition], list[ast.stmt]]] = {}

    def file_of(self, filename: str) -> int | None:
        return self._paths.index(filename) if filename in self._paths else None

    def file_in(self, folders: str) -> int | None:
        """By the end of its folder's path; the workspace gives each file a folder of its own."""
        return next(
            (
                n
                for n, p in enumerate(self._paths)
                if Path(p).parent.parts[-2:] == Path(folders).parts[-2:]
            ),
            None,
        )

    def starting_at(self, filename: str, first_line: int, name: str) -> Definition | None:
        file = self.file_of(filename)
        known = [] if file is None else self._contents(file)[0]
        return next((d for d in known if (d.first_line, d.node.name) == (first_line, name)), None)

    def kernel_at(self, frame: Frame) -> Definition | None:
        around = [
            definition
            for definition in self._contents(frame.file)[0]
            if definition.first_line <= frame.line <= (definition.node.end_lineno or 0)
        ]
        return max(around, key=lambda definition: definition.first_line, default=None)

    def statement_at(self, frame: Frame) -> ast.stmt | None:
        return next(reversed(self._statements_around(frame)), None)

    def loop_around(self, frame: Frame) -> ast.stmt | None:
        return next(reversed(self.loops_around(frame)), None)

    def loops_around(self, frame: Frame) -> list[ast.stmt]:
        return [s for s in self._statements_around(frame) if isinstance(s, ast.For | ast.While)]

    def statement_start(self, frame: Frame) -> Frame:
        statement = self.statement_at(frame)
        return frame._replace(line=statement.lineno) if statement else frame

    def _statements_around(self, frame: Frame) -> list[ast.stmt]:
        """Outermost first. Of several on the line, as in `for ...: x += 1`, only the first."""
        around: dict[int, ast.stmt] = {}
        for statement in self._contents(frame.file)[1]:
            if statement.lineno <= frame.line <= (statement.end_lineno or 0):
                around.setdefault(statement.lineno, statement)
        return list(around.values())

    def _contents(self, file: int) -> tuple[list[Definition], list[ast.stmt]]:
        if file not in self._read:
            data = Path(self._paths[file]).read_bytes()
            tree = ast.parse(data)
            statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
            lines = decode_source(data).split("\n")
            self._read[file] = list(self._definitions(file, tree, lines)), statements
        return self._read[file]

    def _definitions(self, file: int, tree: ast.AST, lines: list[str]) -> Iterator[Definition]:
        """The plan has the original's lines, so kernels are matched by their place among names."""
        planned = self._project.files[file]
        originals = _functions(ast.parse(Path(planned.original).read_bytes()))
        places = {(_first_line(node), node.name): place for place, node in originals.items()}
        functions = _functions(tree)
        for number, kernel in enumerate(planned.kernels):
            place = places.get((kernel.first_line, kernel.name.rpartition(".")[2]))
            if place and (node := functions.get(place)):
                source = tuple(lines[_first_line(node) - 1 : node.end_lineno])
                yield Definition((file, number), kernel.name, node, source)


def _functions(tree: ast.AST) -> dict[tuple[tuple[str, ...], int], ast.FunctionDef]:
    found: dict[tuple[tuple[str, ...], int], ast.FunctionDef] = {}

    def visit(parent: ast.AST, scopes: tuple[str, ...]) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                inner = (*scopes, node.name)
                if isinstance(node, ast.FunctionDef):
                    found[inner, sum(known == inner for known, _ in found)] = node
                visit(node, inner)
            elif not isinstance(node, ast.expr):
                visit(node, scopes)

    visit(tree, ())
    return found


def _first_line(node: ast.FunctionDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
