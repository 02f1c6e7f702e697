"""Expressions and simple statements as text, in the author's spelling wherever it survives."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Any

from kfix.source.text import SourceText
from kfix.syntax import build
from kfix.syntax.tree import COMPREHENSIONS, children, origin, same_code, substitute


class Binding(IntEnum):
    """How tightly an expression holds together, loosest first."""

    NEVER = auto()
    TUPLE = auto()
    LAMBDA = auto()
    CHOICE = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    SIGN = auto()
    POWER = auto()
    ATOM = auto()


_OPERATORS: dict[type[ast.AST], Binding] = {
    ast.Or: Binding.OR,
    ast.And: Binding.AND,
    ast.Not: Binding.NOT,
    ast.BitOr: Binding.BIT_OR,
    ast.BitXor: Binding.BIT_XOR,
    ast.BitAnd: Binding.BIT_AND,
    ast.Pow: Binding.POWER,
    **dict.fromkeys((ast.LShift, ast.RShift), Binding.SHIFT),
    **dict.fromkeys((ast.Add, ast.Sub), Binding.SUM),
    **dict.fromkeys((ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult), Binding.PRODUCT),
    **dict.fromkeys((ast.USub, ast.UAdd, ast.Invert), Binding.SIGN),
}
_KINDS: dict[type[ast.AST], Binding] = {
    ast.Compare: Binding.COMPARISON,
    ast.IfExp: Binding.CHOICE,
    ast.Lambda: Binding.LAMBDA,
    **dict.fromkeys((ast.NamedExpr, ast.Yield, ast.YieldFrom), Binding.NEVER),
}


def binding(node: ast.AST) -> Binding:
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.UnaryOp)):
        return _OPERATORS[type(node.op)]
    return _KINDS.get(type(node), Binding.ATOM)


def _needed(parent: ast.AST, child: ast.expr) -> Binding:
    """The loosest expression that can stand at `child` without parentheses."""
    match parent:
        case ast.BinOp(op=ast.Pow()):
            return Binding.ATOM if child is parent.left else Binding.SIGN
        case ast.BinOp():
            return Binding(binding(parent) + (child is not parent.left))
        case ast.UnaryOp(op=ast.Not()):
            return Binding.BIT_OR  # `not (a < b)` reads better than it needs to
        case ast.UnaryOp():
            return Binding.SIGN
        case ast.BoolOp() | ast.Compare() | ast.IfExp():
            return Binding(binding(parent) + 1)
        case ast.Subscript() if child is parent.slice:
            return Binding.TUPLE
        case ast.Subscript() | ast.Attribute():
            return Binding.ATOM
        case ast.Call() if child is parent.func:
            return Binding.ATOM
        case ast.Starred():
            return Binding.BIT_OR
        case ast.stmt():
            return Binding.TUPLE
    return Binding.OR if isinstance(parent, COMPREHENSIONS) else Binding.LAMBDA


def _operands(node: ast.AST) -> list[ast.expr]:
    """The expressions directly inside `node`, looking through keywords and the like."""
    nested = ([c] if isinstance(c, ast.expr) else _operands(c) for c in children(node))
    return [operand for group in nested for operand in group]


def _with_operands(node: ast.AST, texts: Mapping[ast.AST, str]) -> ast.AST:
    return substitute(node, lambda part: build.name(texts[part]) if part in texts else None)


def _start(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


class Renderer:
    def __init__(self, source: SourceText, quote: str, spellings: Mapping[str, str]) -> None:
        self._source, self._quote, self._spellings = source, quote, spellings

    def text(self, node: ast.AST, keep_breaks: bool = False) -> str:
        """`node` on one line, or with its author's line breaks if `keep_breaks`."""
        if self._is_reusable(node, keep_breaks):
            return self._patched(node, keep_breaks)
        match node:
            case ast.Name(id=name):
                return self._spellings.get(name, name)
            case ast.Constant(value=str(words)) if words.isprintable() and not set(words) & set(
                "\\'\""
            ):
                return f"{self._quote}{words}{self._quote}"
            case ast.JoinedStr():
                return ast.unparse(node)
            case ast.BinOp(left=ast.Name() | ast.Constant(), op=ast.Pow(), right=ast.Constant()):
                return f"{self.text(node.left)}**{self.text(node.right)}"
            case ast.Tuple(elts=[_, *rest]):
                return ", ".join(self.operand(node, item) for item in node.elts) + "," * (not rest)
        texts: dict[ast.AST, str] = {part: self.operand(node, part) for part in _operands(node)}
        return ast.unparse(ast.fix_missing_locations(_with_operands(node, texts)))

    def operand(self, parent: ast.AST, child: ast.expr) -> str:
        """`child` on one line, with the parentheses that its place in `parent` needs."""
        text = self.text(child)
        return f"({text})" if self.is_loose(parent, child, False) else text

    def is_loose(self, parent: ast.AST, child: ast.expr, keep_breaks: bool = False) -> bool:
        held = binding(child)
        if isinstance(child, ast.Tuple) and child.elts:
            old = origin(child)
            enclosed = self._is_reusable(child, keep_breaks) and (
                self._source.between(_start(old), _start(old.elts[0])).startswith("(")
                and self._source.between(_end(old.elts[-1]), _end(old)).endswith(")")
            )
            held = Binding.ATOM if enclosed else Binding.TUPLE
        elif isinstance(child, ast.Constant) and isinstance(parent, ast.Attribute):
            return isinstance(child.value, int)
        return held < _needed(parent, child)

    def _is_reusable(self, node: ast.AST, keep_breaks: bool) -> bool:
        """Whether the original's text fits `node`, once the operands are swapped."""
        old = origin(node)
        if type(old) is not type(node) or (_start(old)[0] != _end(old)[0] and not keep_breaks):
            return False
        if isinstance(node, ast.JoinedStr):
            return same_code(node, old)
        outlines = (_with_operands(n, dict.fromkeys(_operands(n), "_")) for n in (node, old))
        return same_code(*outlines)

    def _patched(self, node: ast.AST, keep_breaks: bool) -> str:
        old, between = origin(node), self._source.between
        if same_code(node, old):
            return between(_start(old), _end(old))
        pairs = sorted(
            zip(_operands(old), _operands(node), strict=True), key=lambda p: _start(p[0])
        )
        edges = [_start(old), *(edge for was, _ in pairs for edge in (_start(was), _end(was)))]
        edges.append(_end(old))
        gaps = [between(edges[n], edges[n + 1]) for n in range(0, len(edges), 2)]
        texts = []
        for n, (was, now) in enumerate(pairs):
            breaks = keep_breaks and origin(now) is was
            text = self.text(now, breaks)
            loose = self.is_loose(node, now, breaks)
            if isinstance(node, ast.Call) and now is not node.func:
                enclosed = False  # the parentheses around a lone argument are the call's
            else:
                enclosed = gaps[n].rstrip().endswith("(") and gaps[n + 1].lstrip().startswith(")")
            if loose and not enclosed and not same_code(was, now):
                text = f"({text})"
            elif enclosed and not loose and binding(now) == Binding.ATOM != binding(was):
                if gaps[n].endswith("(") and gaps[n + 1].startswith(")") and "\n" not in text:
                    gaps[n], gaps[n + 1] = gaps[n][:-1], gaps[n + 1][1:]
            texts.append(text)
        return "".join(gap + text for gap, text in zip(gaps, [*texts, ""], strict=True))
