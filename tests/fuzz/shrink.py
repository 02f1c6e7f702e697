"""Makes a failing case smaller, for as long as it fails in the same way."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace

from case import ENTRY, INNER, SEEDING, Case, Verdict


def shrink(
    case: Case, verdict: Verdict, check: Callable[[Case], Verdict], attempts: int
) -> tuple[Case, Verdict]:
    """Parameters stay, so that every attempt gets the same calls."""
    assert verdict.fault
    kind, tried = verdict.fault.kind, {case.source}
    while len(tried) <= attempts:
        source = next((text for text in smaller(case.source) if text not in tried), None)
        if source is None:
            break
        tried.add(source)
        candidate = replace(case, source=source)
        if (found := check(candidate)).fault and found.fault.kind == kind:
            case, verdict = candidate, found
    return case, verdict


def smaller(source: str) -> Iterator[str]:
    """Statements go first, then parts of expressions. Edits keep the comments that they can."""
    lines = source.splitlines()
    functions = {n.name: n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)}
    kernel = functions.get(INNER) or functions[ENTRY]
    nodes = [node for statement in kernel.body for node in ast.walk(statement)]
    for edited in (*_fewer_statements(lines, nodes), *_simpler_expressions(lines, nodes)):
        text = "\n".join(edited) + "\n"
        if SEEDING in source and SEEDING not in text:
            continue  # any two runs would then differ
        try:
            compile(text, "<case>", "exec")
        except SyntaxError:
            continue
        yield text


def _fewer_statements(lines: list[str], nodes: list[ast.AST]) -> Iterator[list[str]]:
    for node in nodes:
        if not isinstance(node, ast.stmt):
            continue
        above, below = lines[: node.lineno - 1], lines[node.end_lineno :]
        yield [*above, *below]
        if isinstance(node, (ast.If, ast.For)):
            body = lines[node.lineno : node.body[-1].end_lineno]
            yield [*above, *(line.removeprefix("    ") for line in body), *below]


def _simpler_expressions(lines: list[str], nodes: list[ast.AST]) -> Iterator[list[str]]:
    for node in nodes:
        if not isinstance(node, ast.expr) or node.lineno != node.end_lineno:
            continue
        line = lines[node.lineno - 1]
        for part in _parts(node):
            is_atom = isinstance(part, (ast.Name, ast.Subscript, ast.Call, ast.Constant))
            text = ast.unparse(part) if is_atom else f"({ast.unparse(part)})"
            edited = line[: node.col_offset] + text + line[node.end_col_offset :]
            yield [*lines[: node.lineno - 1], edited, *lines[node.lineno :]]


def _parts(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
            return [left, right]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return [operand]
        case ast.BoolOp(op=op, values=values):
            rests = [values[:n] + values[n + 1 :] for n in range(len(values))]
            return [ast.BoolOp(op, rest) if rest[1:] else rest[0] for rest in rests]
        case ast.Call(func=function, args=arguments):
            return [] if ast.unparse(function).endswith("range") else arguments[:2]
    return []
