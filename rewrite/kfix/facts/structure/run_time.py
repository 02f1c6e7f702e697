"""Which tests surely depend on data. Numba may decide any other as it compiles, and prune a branch.

It does so for `x.ndim`, the length of a tuple, globals, closure variables, `None` arguments and
copies of those, so `nd = x.ndim; if nd == 2: n, m = x.shape` says nothing of the rank of `x`.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from kfix.facts.domain.values import Array, Callee, Library, Scalar, Unknown, Value
from kfix.facts.functions.table import function_at
from kfix.syntax.build import ORDERINGS
from kfix.syntax.tree import LOOPS, blocks, bound_names, own_nodes, parameters, walk_statements

Values = Mapping[ast.AST, Value]
_ALWAYS_VARY = ("numpy.random.", "random.", "numba.cuda.", "method.")
_DATA = ast.Attribute(ast.Constant(None), "size", ast.Load())  # stands for a loop's item


class RunTime:
    def __init__(self, function: ast.FunctionDef | ast.Lambda, is_inlined: bool) -> None:
        """The arguments of a function that `is_inlined` may be its caller's constants."""
        self._function = function
        self._arguments = frozenset(() if is_inlined else parameters(function))

    def may_be_pruned(self, test: ast.expr, values: Values) -> bool:
        match test:
            case ast.BoolOp(values=parts):
                return any(self.may_be_pruned(part, values) for part in parts)
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return self.may_be_pruned(inner, values)
        return not (self._is_number_argument(test, values) or self._varies(test, values, set()))

    def _varies(self, node: ast.expr, values: Values, seen: set[str]) -> bool:
        def is_operand_of_data(part: ast.expr) -> bool:
            return self._is_argument(part) or self._varies(part, values, seen)

        match node:
            case ast.Name(id=name) if name not in seen:
                return self._variable_varies(node, values, seen | {name})
            case ast.Name():
                return True  # its other definitions decide
            case ast.Attribute(attr=attribute, value=base):
                path = getattr(values.get(base), "path", None)
                return path.startswith("numba.cuda.") if path else attribute in ("size", "shape")
            case ast.Subscript(value=base, slice=index):
                return _is_array(values.get(base)) or any(
                    self._varies(part, values, seen) for part in (base, index)
                )
            case ast.Tuple(elts=parts) | ast.BoolOp(values=parts):
                return all(self._varies(part, values, seen) for part in parts)
            case ast.BinOp(left=left, right=right):
                return is_operand_of_data(left) or is_operand_of_data(right)
            case ast.UnaryOp(operand=operand):
                return self._varies(operand, values, seen)
            case ast.Compare(left=left, ops=ops, comparators=rights):
                pairs = zip(ops, [left, *rights], rights, strict=False)
                return all(self._comparison_varies(*pair, values, seen) for pair in pairs)
            case ast.Call(func=function, args=arguments):
                if isinstance(called := values.get(function), Callee):
                    is_apart = not called.kernel.options.may_be_on("inline")
                    return is_apart and any(self._varies(a, values, seen) for a in arguments)
                if not isinstance(called, Library):
                    return False
                if called.path == "builtins.len" and arguments:
                    return isinstance(values.get(arguments[0]), Array)
                return not function_at(called.path).may_be_folded and (
                    called.path.startswith(_ALWAYS_VARY) or any(map(is_operand_of_data, arguments))
                )
        return False

    def _comparison_varies(
        self, op: ast.cmpop, left: ast.expr, right: ast.expr, values: Values, seen: set[str]
    ) -> bool:
        """An argument may be `None`, which settles `==` but has no order."""
        return not isinstance(op, (ast.Is, ast.IsNot)) and any(
            (isinstance(op, ORDERINGS) and self._is_argument(side))
            or self._is_number_argument(side, values)
            or self._varies(side, values, seen)
            for side in (left, right)
        )

    def _variable_varies(self, read: ast.Name, values: Values, seen: set[str]) -> bool:
        sources = self._sources.get(read.id, [None])
        value = values.get(read)
        if read.id in self._stepped and isinstance(value, Scalar) and value.constant is None:
            # A literal start no longer reaches here alone.
            sources = [source for source in sources if not isinstance(source, ast.Constant)]
        return all(source and self._varies(source, values, seen) for source in sources)

    def _is_argument(self, node: ast.expr) -> bool:
        name = getattr(node, "id", "")
        return name in self._arguments and self._sources[name] == [None]

    def _is_number_argument(self, node: ast.expr, values: Values) -> bool:
        return self._is_argument(node) and isinstance(values.get(node), Scalar)

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        body = self._function.body
        return list(walk_statements(body)) if isinstance(body, list) else []

    @cached_property
    def _sources(self) -> dict[str, list[ast.expr | None]]:
        """What each variable is assigned, anywhere; None where that is not known."""
        found: dict[str, list[ast.expr | None]] = defaultdict(list)
        for name in parameters(self._function):
            found[name].append(None)
        for statement in self._statements:
            for name, source in _assignments(statement):
                found[name].append(source)
        return dict(found)

    @cached_property
    def _stepped(self) -> set[str]:
        """Variables that a loop updates under no branch."""
        bodies = (loop.body for loop in self._statements if isinstance(loop, LOOPS))
        return bound_names(*(s for body in bodies for s in body if isinstance(s, ast.AugAssign)))


def _is_array(value: Value | None) -> bool:
    return isinstance(value, Array) or (isinstance(value, Unknown) and value.view is not None)


def _assignments(statement: ast.stmt) -> Iterator[tuple[str, ast.expr | None]]:
    match statement:
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield from _unpacked(target, value)
        case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=value):
            yield name, ast.BinOp(target, op, value)
        case ast.For(target=target, iter=source) if "literal_unroll" not in ast.unparse(source):
            yield from ((name, _DATA) for name in bound_names(target))
        case _:
            own = [statement] if not blocks(statement) else list(own_nodes(statement))
            yield from ((name, None) for name in bound_names(*own))


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match target, value:
        case ast.Tuple(elts=parts), ast.Tuple(elts=items) if len(parts) == len(items):
            for part, item in zip(parts, items, strict=True):
                yield from _unpacked(part, item)
        case _:
            yield from ((name, value) for name in bound_names(target))
