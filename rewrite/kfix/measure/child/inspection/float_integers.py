"""Marks the integers that Numba keeps in floats, or converts to floats on every turn of a loop."""

import ast
from collections import defaultdict

from .internals import Assignment, Compilation
from .marking import Marks
from .source_map import Frame


def mark_float_integers(compilation: Compilation, marks: Marks) -> None:
    for assignments in compilation.typed:
        whole = _whole_numbers(assignments)
        by_name: dict[str, list[Assignment]] = defaultdict(list)
        for each in assignments:
            by_name[_source_name(each.target)].append(each)
            if each.converted and each.frame:
                _mark_counter(_source_name(each.converted), each.frame, marks)
        for name, own in by_name.items():
            if all(each.target in whole for each in own) and any(each.is_float for each in own):
                _mark_variable(name, own, marks)


def _whole_numbers(assignments: list[Assignment]) -> set[str]:
    """All are taken for whole until shown otherwise, since a loop feeds a variable to itself."""
    whole = {each.target for each in assignments}
    while others := {
        each.target
        for each in assignments
        if each.target in whole and (each.operands is None or not whole.issuperset(each.operands))
    }:
        whole -= others
    return whole


def _mark_variable(name: str, assignments: list[Assignment], marks: Marks) -> None:
    """On the first line that assigns it. Numba's own variables have none."""
    frames = sorted({each.frame for each in assignments if each.frame})
    written = [frame for frame in frames if _assigns(marks.sources.statement_at(frame), name)]
    if written:
        text = f"`{name}` is a float64, though only integers go into it"
        related = [*written, *_loops_around(written[0], marks)]
        marks.add(written[0], "float-integer", text, related=related)


def _mark_counter(name: str, frame: Frame, marks: Marks) -> None:
    loop = marks.sources.statement_at(frame)
    if isinstance(loop, ast.While) and any(_assigns(node, name) for node in ast.walk(loop)):
        marks.add(frame, "float-integer", f"`{name}` is converted to a float for every test")


def _loops_around(frame: Frame, marks: Marks) -> list[Frame]:
    return [frame._replace(line=loop.lineno) for loop in marks.sources.loops_around(frame)]


def _assigns(statement: ast.AST | None, name: str) -> bool:
    return isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign) and any(
        isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name
        for node in ast.walk(statement)
    )


def _source_name(variable: str) -> str:
    """Each assignment to `n` makes a variable of its own: `n.1`, `n.2`."""
    return variable.partition(".")[0]
