"""Whether two arguments are visibly one array, or parts of one that `_overlap` would refuse."""

from __future__ import annotations

import ast
from contextlib import suppress

from kfix.syntax.tree import index_items, same_code, walk

_LARGE = 1000  # stands for any variable in a bound
_SOME_AXIS = range(_LARGE**2)
_REORDERING = ("T", "transpose", "swapaxes", "moveaxis", "asfortranarray")
_WHOLE_VIEWS = ("T", "real", "imag", "ravel", "reshape", "transpose", "view", "swapaxes")


def is_view(node: ast.expr) -> bool:
    """It names memory that exists already."""
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return is_view(node.value)
    return is_view(base) if (base := _whole_viewed(node)) else isinstance(node, ast.Name)


def is_visibly_strided(node: ast.expr) -> bool:
    """Whether it may well not be C-contiguous, as `x.T`, `x[:, 1:]` and `x[::2] * 2.0`."""
    for part in walk(node):
        match part:
            case ast.Attribute(attr=name) if name in _REORDERING:
                return True
            case ast.keyword(arg="order", value=ast.Constant(value="F")):
                return True
            case ast.Slice(step=step) if step:
                return True
            case ast.Subscript(slice=ast.Tuple(elts=[first, *_])) if part is node:
                return isinstance(first, ast.Slice) or getattr(first, "value", None) is ...
    return False


def are_identical(a: ast.expr, b: ast.expr) -> bool:
    return is_view(a) and same_code(a, b)


def visibly_meet(a: ast.expr, b: ast.expr) -> bool:
    """As `x[1:]` and `x[:-1]` do, or `x` and `x.T`; two columns meet too, by their addresses."""
    if not (is_view(a) and is_view(b)):
        return False
    return any(
        same_code(first, second) and max(p.start, q.start) < min(p.stop, q.stop)
        for first, p in _parts(a)
        for second, q in _parts(b)
    )


def _parts(node: ast.expr) -> list[tuple[ast.expr, range]]:
    """Arrays that `node` is a view of, each with the span that it takes of the first axis."""
    if base := _whole_viewed(node):
        return _parts(base)
    parts = [(node, _SOME_AXIS)]
    if isinstance(node, ast.Subscript):
        match index_items(node):
            case [ast.Slice(lower=lower, upper=upper, step=step), *_]:
                with suppress(ValueError, IndexError):
                    bounds = [_typical(bound) if bound else None for bound in (lower, upper, step)]
                    taken = _SOME_AXIS[slice(*bounds)]
                    low, high = sorted((taken[0], taken[-1]))
                    parts.append((node.value, range(low, high + 1)))
            case [ast.Constant(value=int(row)), *_]:
                parts.append((node.value, range(row, row + 1)))
            case [ast.Constant(value=value), *_] if value is ... or value is None:
                parts.append((node.value, _SOME_AXIS))
    return parts


def _whole_viewed(node: ast.expr) -> ast.expr | None:
    match node.func if isinstance(node, ast.Call) else node:
        case ast.Attribute(value=base, attr=name) if name in _WHOLE_VIEWS:
            return None if isinstance(base, ast.Name) and base.id in ("np", "numpy") else base
    return None


def _typical(bound: ast.expr) -> int:
    match bound:
        case ast.Constant(value=int(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_typical(operand)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _typical(left) + _typical(right)
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            return _typical(left) - _typical(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _typical(left) * _typical(right)
    return _LARGE
