"""Reading the expression that gives a module's constant its value: `np.array(TABLE) / 3`."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kfix.discover.constants import NotConstantError, constant, definition
from kfix.discover.global_changes import GlobalChanges
from kfix.discover.scopes import Scope, Written
from kfix.facts.domain.type_names import PYTHON_TYPES, TYPE_PATHS
from kfix.facts.functions.table import function_at
from kfix.facts.infer import numpy_calls, numpy_rules
from kfix.facts.infer.numpy_rules import Computed, Kind, Shape
from kfix.syntax.tree import index_items, names_in

_DEEPEST = 20  # names, each defined by the next
_SIZE = Computed(Kind.PYTHON, "int64")
_TAKE_SHAPES = ("zeros", "ones", "empty", "full")


class ModuleCode:
    def __init__(self, changes: GlobalChanges) -> None:
        self._changes = changes
        self._known: dict[ast.AST, Computed | None] = {}
        self._depth = 0

    def of_name(self, name: ast.Name, scope: Scope) -> Computed | None:
        """What the name holds when it is read, at any time after its definition."""
        found = definition(name, scope)
        if not (isinstance(found, Written) and isinstance(found.node, ast.expr)):
            return None
        if found.node not in self._known and self._depth < _DEEPEST:
            self._known[found.node], self._depth = None, self._depth + 1
            self._known[found.node] = _Reader(self, found.scope, {}).read(found.node)
            self._depth -= 1
        value = self._known.get(found.node)
        if value and value.kind is Kind.SEQUENCE:
            return value if self._changes.is_only_copied(name.id) else None
        return None if value and value.shape and self._changes.may_reshape(name.id) else value


class _Reader:
    def __init__(self, code: ModuleCode, scope: Scope, counters: Mapping[str, Computed]) -> None:
        self._code, self._scope, self._counters = code, scope, counters
        self._known: dict[ast.expr, Computed | None] = {}  # a call asks about its parts repeatedly

    def read(self, node: ast.expr) -> Computed | None:
        if node not in self._known:
            self._known[node] = self._value(node)
        return self._known[node]

    def _value(self, node: ast.expr) -> Computed | None:
        if (value := self._constant(node)) is not None:
            return _of_constant(value)
        match node:
            case ast.Name(id=name) if name in self._counters:
                return self._counters[name]
            case ast.Name():
                named = self._code.of_name(node, self._scope)
                return named and replace(named, is_shared=named.kind is Kind.NUMPY)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return numpy_rules.sequence(self._all(items) or (), len(items))
            case ast.ListComp(elt=item, generators=[loop]):
                return self._comprehension(item, loop)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                operands = self._all([left, right])
                return numpy_rules.operation(op, *operands) if operands else None
            case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
                signed = self.read(operand)
                is_number = signed and signed.kind is not Kind.SEQUENCE and signed.dtype != "bool"
                return replace(signed, is_shared=False) if signed and is_number else None
            case ast.Attribute(value=base, attr="T" | "size" as name) if array := self._array(base):
                return numpy_calls.result_of("transpose", [array], None) if name == "T" else _SIZE
            case ast.Subscript():
                return self._subscript(node)
            case ast.Call():
                return self._call(node)
        return None

    def _constant(self, node: ast.expr) -> object:
        try:
            return None if names_in(node) & self._counters.keys() else constant(node, self._scope)
        except NotConstantError:
            return None

    def _all(self, nodes: Sequence[ast.expr]) -> list[Computed] | None:
        values = [value for node in nodes if (value := self.read(node))]
        return values if len(values) == len(nodes) else None

    def _array(self, node: ast.expr) -> Computed | None:
        value = self.read(node)
        return value if value and value.kind is Kind.NUMPY and value.shape else None

    def _path(self, node: ast.expr) -> str:
        is_own = names_in(node) & self._counters.keys()
        return (not is_own and self._scope.module.library_name(node, self._scope)) or ""

    def _comprehension(self, item: ast.expr, loop: ast.comprehension) -> Computed | None:
        match loop:
            case ast.comprehension(ast.Name(id=name), ast.Call(function, [_, *_] as bounds), []):
                numbers = [
                    n for n in map(self._constant, bounds) if type(n) is int and abs(n) < 2**31
                ]
            case _:
                return None
        is_range = self._path(function) == "builtins.range" and len(numbers) == len(bounds) <= 3
        count = len(range(*numbers)) if is_range and numbers[2:] != [0] else 0
        each = _Reader(self._code, self._scope, {**self._counters, name: _SIZE}).read(item)
        return numpy_rules.sequence([each], count) if each and count else None

    def _subscript(self, node: ast.Subscript) -> Computed | None:
        if isinstance(node.value, ast.Attribute) and node.value.attr == "shape":
            is_length = self._array(node.value.value) and type(self._constant(node.slice)) is int
            return _SIZE if is_length else None
        array, indices = self._array(node.value), index_items(node)
        if not array or len(indices) > len(array.shape):
            return None
        points = [self.read(index) for index in indices if not isinstance(index, ast.Slice)]
        if not all(point and point.dtype == "int64" and not point.shape for point in points):
            return None
        shape = (None,) * (len(indices) - len(points)) + array.shape[len(indices) :]
        if not shape:
            return Computed(Kind.NUMPY, array.dtype)
        return replace(array, shape=shape, may_be_column_major=True)

    def _call(self, call: ast.Call) -> Computed | None:
        path, arguments = self._path(call.func), call.args
        if not path and isinstance(call.func, ast.Attribute) and self._array(call.func.value):
            path, arguments = f"numpy.{call.func.attr}", [call.func.value, *arguments]
        if len(arguments) == 1 and not call.keywords:
            if (given := self.read(arguments[0])) and (value := _of_one(path, given)):
                return value
        name = path.removeprefix("numpy.")
        position = numpy_calls.DTYPE_POSITIONS.get(name, len(arguments))
        named = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
        types = [self._dtype(node) for node in (*arguments[position:], *named)]
        if name == path or not arguments or len(named) < len(call.keywords) or None in types:
            return None
        return self._numpy_call(name, arguments[:position], next(iter(types), None))

    def _numpy_call(
        self, name: str, arguments: Sequence[ast.expr], dtype: str | None
    ) -> Computed | None:
        first, *rest = arguments
        if name in _TAKE_SHAPES:
            shape, others = self._shape([first]), self._all(rest)
            return numpy_calls.filled(name, shape, others, dtype) if others is not None else None
        if name == "reshape":
            source = self.read(first)
            return source and numpy_calls.reshaped(source, self._shape(rest))
        given = self._all(arguments)
        return numpy_calls.result_of(name, given, dtype) if given else None

    def _shape(self, nodes: Sequence[ast.expr]) -> Shape:
        """Empty if the number of axes is not known."""
        match nodes:
            case [only] if isinstance(whole := self._constant(only), tuple):
                lengths = list(map(_of_constant, whole))
            case [ast.Tuple(elts=items) | ast.List(elts=items)] | ([_, _, *_] as items):
                is_counted = not any(isinstance(item, ast.Starred) for item in items)
                lengths = list(map(self.read, items)) if is_counted else []
            case _:
                lengths = [length for length in self._all(nodes) or () if not length.shape]
        return tuple(numpy_calls.length_given(n) if n else None for n in lengths)

    def _dtype(self, node: ast.expr) -> str | None:
        if isinstance(text := self._constant(node), str):
            return TYPE_PATHS.get(f"numpy.{text}")
        path = self._path(node)
        return None if path.startswith("numba.") else (TYPE_PATHS | PYTHON_TYPES).get(path)


def _of_constant(value: object) -> Computed | None:
    if not isinstance(value, tuple):
        return numpy_rules.number(value)
    items = [item for item in map(_of_constant, value) if item]
    return numpy_rules.sequence(items, len(items)) if len(items) == len(value) else None


def _of_one(path: str, given: Computed) -> Computed | None:
    """Casts, `len`, and the functions of `math`."""
    if given.shape:
        return _SIZE if path == "builtins.len" else None
    if path in TYPE_PATHS:
        return Computed(Kind.NUMPY, TYPE_PATHS[path])
    is_real = path.startswith("math.") and function_at(path).is_python_float
    return Computed(Kind.PYTHON, "float64") if is_real or path == "builtins.float" else None
