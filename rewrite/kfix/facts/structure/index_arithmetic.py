"""The arithmetic that makes sizes, indices and loop bounds, which is taken not to overflow.

In `h = h * 33 + c; x[i * n + h % 7]` that is the index and its product. The hash `h` is data.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from kfix.facts.functions.row import Function, Precision, Sizes
from kfix.facts.functions.table import namesakes
from kfix.facts.structure.defuse import DefUse
from kfix.syntax.tree import children, walk

_HASH_FACTOR = 2**24
# With whether it is the size itself. What is clamped or reduced to one may be a hash.
Part = tuple[ast.AST, bool]


class IndexArithmetic:
    def __init__(self, function: ast.FunctionDef, flow: DefUse) -> None:
        self._function, self._flow = function, flow

    def holds(self, operation: ast.AST) -> bool:
        return operation in self._found[0]

    def is_size(self, node: ast.AST) -> bool:
        """Whether every value that the variable may have here also goes into a size."""
        if not isinstance(node, ast.Name):
            return False
        seen = self._flow.definitions_seen(node)
        return bool(seen) and all((node.id, definition) in self._found[1] for definition in seen)

    @cached_property
    def _found(self) -> tuple[set[ast.AST], set[tuple[str, ast.AST]]]:
        """The operations and the definitions, traced back from where sizes are used."""
        operations, definitions = set[ast.AST](), set[tuple[str, ast.AST]]()
        pending = [part for node in walk(self._function) for part in _sizes_used_by(node)]
        visited: set[Part] = set()
        while pending:
            node, is_direct = part = pending.pop()
            if part in visited:
                continue
            visited.add(part)
            if isinstance(node, ast.Name):
                for definition in self._flow.definitions_seen(node):
                    definitions.add((node.id, definition))
                    if definition in self._values:
                        pending.append((self._values[definition], is_direct))
            elif operands := self._operands(node, is_direct):
                operations.add(node)
                pending += operands
        return operations, definitions

    def _operands(self, node: ast.AST, is_direct: bool) -> list[Part]:
        match node:
            case ast.BinOp(left=a, op=op, right=b) | ast.AugAssign(target=a, op=op, value=b):
                if isinstance(op, ast.Mod):
                    return [(a, False), (b, True)] if is_direct else []
                is_scaling = isinstance(op, ast.Mult) and not self._may_be_hash(node, a, b)
                if isinstance(op, (ast.Add, ast.Sub, ast.FloorDiv)) or (is_direct and is_scaling):
                    return [(a, is_direct), (b, is_direct)]
            case ast.UnaryOp(op=ast.USub(), operand=operand) if is_direct:
                return [(operand, True)]
            case ast.Tuple(elts=parts):
                return [(part, is_direct) for part in parts]
            case ast.Slice(lower=lower, upper=upper, step=step):
                return [(part, is_direct) for part in (lower, upper, step) if part]
            case ast.IfExp(body=first, orelse=second):
                return [(first, is_direct), (second, is_direct)]
            case ast.Call(args=[dividend, divisor]) if _name_of(node) == "divmod":
                return [(dividend, False), (divisor, is_direct)]
            case ast.Call(args=arguments):
                for function in _meanings(node):
                    if function.is_index_cast or function.precision is Precision.CANDIDATES:
                        return [(part, is_direct and function.is_index_cast) for part in arguments]
        return []

    def _may_be_hash(self, product: ast.AST, *factors: ast.expr) -> bool:
        """It has a huge factor, or one that an earlier round of the same product went into."""
        numbers = (getattr(factor, "value", None) for factor in factors)
        if any(isinstance(number, int) and number >= _HASH_FACTOR for number in numbers):
            return True
        pending = [node for factor in factors for node in _arithmetic_in(factor)]
        visited: set[ast.AST] = set()
        while pending:
            if (node := pending.pop()) is product:
                return True
            new = self._flow.definitions_seen(node) - visited if isinstance(node, ast.Name) else ()
            visited.update(new)
            pending += [
                n for d in new if d in self._values for n in _arithmetic_in(self._values[d])
            ]
        return False

    @cached_property
    def _values(self) -> dict[ast.AST, ast.AST]:
        """What each definition is computed by."""
        found: dict[ast.AST, ast.AST] = {}
        for node in walk(self._function):
            match node:
                case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                    found.update(zip(names, values, strict=False))
                case ast.Assign(targets=targets, value=value):
                    found |= {name: value for target in targets for name in _stored(target)}
                case ast.AugAssign(target=target):
                    found[target] = node
        return found


def _stored(target: ast.expr) -> list[ast.expr]:
    return target.elts if isinstance(target, ast.Tuple) else [target]


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def _meanings(call: ast.Call) -> tuple[Function, ...]:
    return namesakes(_name_of(call))


def _sizes_taken(call: ast.Call) -> Sizes:
    return next((f.sizes for f in _meanings(call) if f.sizes is not Sizes.NONE), Sizes.NONE)


def _arithmetic_in(node: ast.AST) -> Iterator[ast.AST]:
    """The node and its operands, but not what a remainder or a subscript is taken of."""
    if not isinstance(node, ast.Subscript) and not isinstance(getattr(node, "op", None), ast.Mod):
        yield node
        for child in children(node):
            yield from _arithmetic_in(child)


def _sizes_used_by(node: ast.AST) -> list[Part]:
    match node:
        case ast.Subscript(slice=index):
            return [(index, True)]
        case ast.Call(args=arguments) if (which := _sizes_taken(node)) is not Sizes.NONE:
            return [(size, True) for size in (arguments[:1] if which is Sizes.FIRST else arguments)]
        case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="atomic")), args=[_, index, _]):
            return [(index, True)]
        case ast.Compare(left=left, comparators=rights) if any(map(_is_length, walk(node))):
            return [(side, True) for side in (left, *rights)]
    return []


def _is_length(node: ast.AST) -> bool:
    return getattr(node, "attr", None) in ("shape", "size") or getattr(node, "id", None) == "len"
