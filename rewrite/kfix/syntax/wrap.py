"""Breaking generated lines that are too long: in brackets, before an operator."""

from __future__ import annotations

import ast
import textwrap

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
        if isinstance(node, ast.Raise) and node.exc and not node.cause and len(text) > room:
            return "raise " + self.expression(node.exc, room - len("raise "), room)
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
        if isinstance(node, ast.BinOp) and self._renderer.is_loose(node, node.right):
            head = self._renderer.operand(node, node.left) + f" {_sign(node)}"
            if len(head) < first_room:
                return head + self._enclosed(node.right, room)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return "not " + self._enclosed(node.operand, room)
        if isinstance(node, (ast.BinOp, ast.BoolOp, ast.Tuple, ast.Compare, ast.IfExp)):
            return self._enclosed(node, room)
        return text

    def _enclosed(self, node: ast.expr, room: int) -> str:
        lines = "\n".join(self._lines(node, room - self._unit_width)).split("\n")
        return "(\n" + "".join(f"{self._unit}{line}\n" for line in lines) + ")"

    def _lines(self, node: ast.expr, room: int) -> list[str]:
        match node:
            case ast.Tuple(elts=[ast.Constant(value=str(words))]):
                words = words.replace(" == ", "\0==\0")  # a comparison stays on one line
                pieces = textwrap.wrap(
                    words,
                    room - 2,
                    drop_whitespace=False,
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                return [
                    self._renderer.text(ast.Constant(piece.replace("\0", " "))) for piece in pieces
                ]
        if isinstance(node, ast.Tuple):
            items = [self._renderer.operand(node, item) for item in node.elts]
            joined = ", ".join(items)
            if len(joined) <= room:
                return [joined]
            pairs = zip(node.elts, items, strict=True)
            return [
                f"{t if len(t) < room else self._item(item, t, room - 1)}," for item, t in pairs
            ]
        if isinstance(node, ast.List) and len(self._renderer.text(node)) > room:
            return ["[" + self._enclosed(ast.Tuple(node.elts, ast.Load()), room)[1:-1] + "]"]
        if isinstance(node, ast.Compare) and len(self._renderer.text(node)) > room:
            return self._compared(node, room)
        if len(text := self._renderer.text(node)) <= room:
            return [text]
        if isinstance(node, ast.BoolOp):
            word = "or " if isinstance(node.op, ast.Or) else "and "
            return _filled(
                [word * (n > 0) + self._part(node, v, room) for n, v in enumerate(node.values)],
                room,
            )
        if not isinstance(node, ast.BinOp):
            return [text]
        lines: list[str] = []
        while True:
            sign = _sign(node)
            lines.insert(0, sign + self._part(node, node.right, room - len(sign)))
            left = node.left
            if not isinstance(left, ast.BinOp) or isinstance(node.op, ast.Pow):
                break
            if binding(left) != binding(node):
                break
            node = left
        return _filled([self._part(node, node.left, room), *lines], room)

    def _item(self, node: ast.expr, text: str, room: int) -> str:
        if isinstance(node, ast.List):
            return "\n".join(self._lines(node, room))
        if isinstance(node, ast.Tuple):  # which might fit without its brackets
            return self._enclosed(node, room)
        if isinstance(node, ast.BinOp):
            return "\n".join(self._lines(node, room))
        return self.expression(node, room, room) if isinstance(node, ast.Call) else text

    def _compared(self, node: ast.Compare, room: int) -> list[str]:
        lines = [self._part(node, node.left, room)]
        for op, right in zip(node.ops, node.comparators, strict=True):
            sign = ast.unparse(ast.Compare(build.name(""), [op], [build.name("")])).lstrip()
            lines.append(sign + self._part(node, right, room - len(sign)))
        return lines

    def _part(self, parent: ast.expr, node: ast.expr, room: int) -> str:
        text = self._renderer.operand(parent, node)
        if len(text) <= room:
            return text
        if text != self._renderer.text(node):
            return self._enclosed(node, room)
        if isinstance(node, ast.BinOp):
            return "\n".join(self._lines(node, room))
        return self.expression(node, room, room)


def _filled(parts: list[str], room: int) -> list[str]:
    lines = parts[:1]
    for part in parts[1:]:
        if len(joined := f"{lines[-1]} {part}") <= room and "\n" not in joined:
            lines[-1] = joined
        else:
            lines.append(part)
    return lines


def _sign(node: ast.BinOp) -> str:
    """The operator, with the space that follows it."""
    return ast.unparse(ast.BinOp(build.name(""), node.op, build.name(""))).lstrip()
