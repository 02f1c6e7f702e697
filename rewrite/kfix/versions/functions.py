"""Naming a file's functions so that they can be found in another version of it."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

Key = tuple[str, int]  # a qualified name, and how many of that name come before it


def functions(tree: ast.Module) -> dict[Key, ast.FunctionDef]:
    counts: Counter[str] = Counter()
    found = {}
    for name, function in _named(tree, ""):
        found[name, counts[name]] = function
        counts[name] += 1
    return found


def first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(node.lineno for node in function.decorator_list)])


def _named(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.FunctionDef]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield prefix + child.name, child
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from _named(child, f"{prefix}{child.name}.<locals>.")
        elif isinstance(child, ast.ClassDef):
            yield from _named(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _named(child, prefix)
