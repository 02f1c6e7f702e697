"""The lines of a decorator whose list of signatures has changed."""

from __future__ import annotations

import ast

from kfix.syntax.render import Renderer


def decorator_lines(renderer: Renderer, decorator: ast.expr, unit: str, room: int) -> list[str]:
    """On one line if it fits; otherwise with a line for each argument, and each signature."""
    whole = f"@{renderer.text(decorator)}"
    if len(whole) <= room or not isinstance(decorator, ast.Call):
        return [whole]
    arguments: list[str] = []
    for argument in decorator.args:
        if isinstance(argument, ast.List):
            items = (f"{unit}{renderer.operand(argument, item)}," for item in argument.elts)
            arguments += ["[", *items, "],"]
        else:
            arguments.append(f"{renderer.operand(decorator, argument)},")
    for keyword in decorator.keywords:
        head = f"{keyword.arg}=" if keyword.arg else "**"
        arguments.append(f"{head}{renderer.operand(keyword, keyword.value)},")
    if not arguments[0].endswith(",") and arguments[-1] == "],":
        arguments[-1] = "]"
    return [f"@{renderer.text(decorator.func)}(", *(unit + line for line in arguments), ")"]
