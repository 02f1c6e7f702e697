"""Breaking generated lines that are too long, the way black and ruff do."""

from __future__ import annotations

import ast

from kfix.syntax import build
from kfix.syntax.render import Renderer, binding
from kfix.syntax.tree import variant

_HOLE = "\0"


class Wrapper:
    def __init__(self, renderer: Renderer, unit: str) -> None:
        self._renderer, self._unit = renderer, unit
        self._unit_width = len(unit.expandtabs(4))

    def statement(self, node: ast.stmt, room: int) -> str:
        text = self._renderer.text(node)
        value = getattr(node, "value", None)
        if len(text) <= room or not isinstance(value, ast.expr):
            return text
        head = self._renderer.text(variant(node, origin=None, value=build.name(_HOLE)))
        head = head.removesuffix(_HOLE)
        return head + self.expression(value, room - len(head), room)

    def expression(self, node: ast.expr, first_room: int, room: int) -> str:
        """`node` within `first_room` characters, or in brackets over lines of `room`."""
        text = self._renderer.text(node)
        if len(text) <= first_room:
            return text
        if isinstance(node, ast.Call) and node.args and not node.keywords:
            head = self._renderer.operand(node, node.func)
            return head + self._enclosed(ast.Tuple(node.args, ast.Load()), room)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return "not " + self._enclosed(node.operand, room)
        if isinstance(node, (ast.BinOp, ast.BoolOp, ast.Tuple, ast.Compare, ast.IfExp)):
            return self._enclosed(node, room)
        return text

    def _enclosed(self, node: ast.expr, room: int) -> str:
        lines = "\n".join(self._lines(node, room - self._unit_width)).split("\n")
        return "(\n" + "".join(f"{self._unit}{line}\n" for line in lines) + ")"

    def _lines(self, node: ast.expr, room: int) -> list[str]:
        if isinstance(node, ast.Tuple):
            items = [self._renderer.operand(node, item) for item in node.elts]
            joined = ", ".join(items)
            return [joined] if len(joined) <= room else [f"{item}," for item in items]
        if len(text := self._renderer.text(node)) <= room:
            return [text]
        if isinstance(node, ast.BoolOp):
            word = "or " if isinstance(node.op, ast.Or) else "and "
            return [word * (n > 0) + self._part(node, v, room) for n, v in enumerate(node.values)]
        if not isinstance(node, ast.BinOp):
            return [text]
        lines: list[str] = []
        while True:
            sign = ast.unparse(ast.BinOp(build.name(""), node.op, build.name(""))).lstrip()
            lines.insert(0, sign + self._part(node, node.right, room - len(sign)))
            left = node.left
            if not isinstance(left, ast.BinOp) or isinstance(node.op, ast.Pow):
                break
            if binding(left) != binding(node):
                break
            node = left
        return [self._part(node, node.left, room), *lines]

    def _part(self, parent: ast.expr, node: ast.expr, room: int) -> str:
        text = self._renderer.operand(parent, node)
        if len(text) <= room:
            return text
        if text != self._renderer.text(node):
            return self._enclosed(node, room)
        if isinstance(node, ast.BinOp):
            return "\n".join(self._lines(node, room))
        return self.expression(node, room, room)
