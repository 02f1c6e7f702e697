"""What an expression does with the products in its operands."""

from __future__ import annotations

import ast
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kfix import limits
from kfix.discover.kernels import Kernel
from kfix.facts.contraction.flow import Doubt, Flow, Leaf, Loop, computed, either
from kfix.facts.contraction.ledger import Ledger
from kfix.facts.contraction.ranks import Ranking
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Callee, Scalar
from kfix.facts.functions.device_helpers import DIVMOD
from kfix.facts.functions.row import Contraction
from kfix.facts.functions.table import function_at
from kfix.facts.infer.calls import match_arguments
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import constant_value
from kfix.syntax.tree import SCOPES, children, index_items, names_in, parameters, walk

_DEEPEST_CALL = 8
_KNOWN_LIBRARIES = ("builtins.", "math.", "cmath.", "numpy.", "numba.")
_SIZES = {"shape", "size", "strides", "ndim"}
_BARRIER, ITERATION = "barrier", "iteration of a short loop"


class Element(NamedTuple):
    array: Hashable
    spelling: tuple[str, ...]
    moves_in: frozenset[Loop] = frozenset()


State = dict[Hashable, Flow]  # by variable, by Element, and for the last barrier


@dataclass
class _Frame:
    facts: KernelFacts
    calls: tuple[ast.AST, ...] = ()
    returns: list[tuple[Flow, State]] = field(default_factory=list)


class ExpressionTracer(ABC):
    def __init__(self, root: KernelFacts, facts_of: Callable[[Kernel], KernelFacts]) -> None:
        self._frame, self._facts_of = _Frame(root), facts_of
        self._ledger = Ledger()
        self._state: State = {}
        self._assigned: set[Hashable] = set()  # in the innermost loop
        self._ranking = Ranking()
        self._integer_sums: set[ast.AST] = set()

    @abstractmethod
    def _assign(self, target: ast.expr, flow: Flow) -> None: ...

    @abstractmethod
    def _body(self, function: ast.FunctionDef) -> Flow:
        """Run a function whose parameters are bound, and give its result."""

    def _value(self, node: ast.expr, is_test: bool = False) -> Flow:
        limits.spend(1)
        flow = self._unfiltered(node, is_test)
        return (
            replace(flow, products=frozenset()) if flow.products and self._is_whole(node) else flow
        )

    def _unfiltered(self, node: ast.expr, is_test: bool) -> Flow:
        facts = self._frame.facts
        match node:
            case ast.Name(id=name):
                found = self._state.get((self._frame.calls, name))
                return found or Flow(arrays=frozenset({(name,)}), leaves=frozenset({Leaf(name)}))
            case ast.Constant(value=value):
                return Flow(leaves=frozenset({Leaf(value)}))
            case ast.Attribute() if path := facts.library(node):
                return Flow(is_open=path.startswith("numba.cuda.") and "warpsize" not in path)
            case ast.Attribute(value=array, attr=attribute) if attribute in _SIZES:
                return _size_of(self._value(array))
            case ast.Attribute() | ast.Subscript():
                return self._load(node)
            case ast.BinOp(left=left, op=op, right=right):
                return self._operation(node, left, op, right)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
                return self._value(operand)
            case ast.NamedExpr(target=target, value=value):
                self._assign(target, flow := self._value(value))
                return flow
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return Flow()
        parts = [self._value(part) for part in children(node) if isinstance(part, ast.expr)]
        match node:
            case ast.BoolOp() if is_test:
                return replace(computed(parts), is_open=all(part.is_open for part in parts))
            case ast.Compare(ops=ops):
                if any(isinstance(op, (ast.In, ast.NotIn)) for op in ops):
                    self._end_block(node)
                return computed(parts)
            case ast.IfExp() | ast.BoolOp():
                self._end_block(node)
        return either(parts)

    def _operation(self, node: ast.AST, left: ast.expr, op: ast.operator, right: ast.expr) -> Flow:
        first, second = self._value(left), self._value(right)
        result = replace(computed([first, second]), sums=first.sums | second.sums)
        is_whole = self._is_whole(left) and self._is_whole(right)
        if isinstance(op, (ast.FloorDiv, ast.Mod, ast.Pow)) and (second.is_open or second.varies):
            self._end_block(node)
        match op:
            case ast.Add() | ast.Sub() if not is_whole:
                self._ledger.add(node, first, second)
                return replace(result, sums=result.sums | {node})
            case ast.Mult() | ast.Pow() if not is_whole:
                return self._ledger.product(node, result)
            case ast.Div() if not second.is_open and not self._is_true_divisor(right):
                return self._ledger.product(node, result)
            case ast.Mod() | ast.BitAnd():  # the compiler knows how large it can be
                return replace(result, is_open=first.is_open and second.is_open)
        return result

    def _is_true_divisor(self, node: ast.expr) -> bool:
        """Division by a power of two becomes a product."""
        value = constant_value(self._frame.facts, node)
        return value is not None and abs(math.frexp(value)[0]) != 0.5

    def _is_whole(self, node: ast.expr) -> bool:
        value = self._frame.facts.value(node)
        return isinstance(value, Scalar) and value.dtype.within(dtypes.WHOLE)

    def _elements(self, node: ast.Subscript | ast.Attribute) -> tuple[list[Element], Flow]:
        """What it names, and what its address depends on."""
        base = self._value(node.value)
        items = index_items(node) if isinstance(node, ast.Subscript) else []
        indices = list(map(self._value, items))
        index = either(indices)
        self._integer_sums |= index.sums
        texts = list(map(ast.unparse, [node.value, *items] if items else [node]))
        address = either([base, Flow(varies=index.varies, is_open=index.is_open)])
        leaf = self._leaf(base, items, indices) if items else Leaf(texts[0])
        address = replace(address, leaves=frozenset({leaf}) | (base.leaves if not items else set()))
        moves_in = address.varies.intersection(self._ledger.loops)
        return [Element(array, tuple(texts), moves_in) for array in base.arrays], address

    def _leaf(self, base: Flow, items: list[ast.expr], indices: list[Flow]) -> Leaf:
        """The indices that stay are part of its kind, and those that move are its version."""
        loop = self._ledger.loops[-1] if self._ledger.loops else None
        fixed, moving = list[Hashable](), list[Hashable]()
        for item, index in zip(items, indices, strict=True):
            iterations = {
                k for k, _ in index.leaves if isinstance(k, tuple) and k[:1] == (ITERATION,)
            }
            spelled = ast.unparse(item), frozenset(iterations)
            # With an unknown step, no other iteration is known to reach `x[i + 1]`.
            is_reached = loop and (loop.stride is None or loop.stride & names_in(item))
            (moving if is_reached and loop in index.varies else fixed).append(spelled)
        return Leaf((base.arrays, *fixed), tuple(moving) or None)

    def _load(self, node: ast.Subscript | ast.Attribute) -> Flow:
        elements, address = self._elements(node)
        if not elements:
            return address  # an item of a tuple, or a part of a complex number
        moves = not self._ledger.loops or self._ledger.loops[-1] in address.varies
        parts = [address, self._state.get(_BARRIER, Flow())]
        for element in elements:
            for key, stored in self._state.items():
                if isinstance(key, Element) and key.array == element.array:
                    parts.append(self._read_back(element, key, stored))
        rank = self._ranking.load(frozenset(elements), names_in(node), moves)
        return replace(either(parts), rank=rank, leaves=address.leaves)

    def _read_back(self, wanted: Element, key: Element, stored: Flow) -> Flow:
        if wanted.spelling != key.spelling:
            pairs = zip(wanted.spelling, key.spelling, strict=False)
            is_apart = any(a != b and a.isdigit() and b.isdigit() for a, b in pairs)
            return Flow() if is_apart else stored.doubted(Doubt.STORED)
        has_moved = bool(self._ledger.loops) and self._ledger.loops[-1] in wanted.moves_in
        products = frozenset(
            replace(product, is_reloaded=True)
            for product in stored.products
            if not (has_moved and product.doubt is Doubt.CARRIED)
        )
        return replace(stored, products=products)

    def _call(self, node: ast.Call) -> Flow:
        facts = self._frame.facts
        arguments = [self._value(argument) for argument in node.args]
        named = {keyword.arg or "": self._value(keyword.value) for keyword in node.keywords}
        given, path = [*arguments, *named.values()], facts.library(node.func) or ""
        if path.startswith(_KNOWN_LIBRARIES):
            return self._library_call(node, path, given)
        callee = facts.value(node.func)
        calls = self._frame.calls
        if isinstance(callee, Callee) and node not in calls and len(calls) < _DEEPEST_CALL:
            inner = self._facts_of(callee.kernel)
            if matched := match_arguments(inner.function, arguments, named):
                with self._inside(_Frame(inner, (*calls, node))):
                    for name in parameters(inner.function):
                        self._state[self._frame.calls, name] = matched[0].get(name, Flow())
                    return self._body(inner.function)
        if path == DIVMOD.path:
            self._end_block(node)
        if path.startswith("kfix."):
            return computed(given)
        closures = (n for s in facts.function.body for n in walk(s) if isinstance(n, SCOPES))
        given += (self._state.get((calls, name), Flow()) for name in sorted(names_in(*closures)))
        given.append(self._value(node.func))
        for flow in given:
            self._ledger.add(node, flow)
        result = self._ledger.product(node, replace(computed(given), is_open=True))
        is_unrolled = self._ledger.loops and not self._ledger.loops[-1].is_open
        return result.doubted(Doubt.UNSEEN) if is_unrolled else result

    def _library_call(self, node: ast.Call, path: str, given: list[Flow]) -> Flow:
        name, result = path.rpartition(".")[2], computed(given)
        contraction = function_at(path).contraction
        if contraction is Contraction.PASSES_ON:
            return replace(either(given), sums=frozenset())
        if name == "len" and given:
            return _size_of(given[0])
        if name in ("enumerate", "zip"):
            return either(given)
        if name == "divmod":
            self._end_block(node)
        if name == "min":
            return replace(result, is_open=all(flow.is_open for flow in given))
        if contraction is Contraction.NO_PRODUCT:
            return result
        if not path.startswith("numba.cuda.") or ".libdevice." in path:
            return self._ledger.product(node, result)
        if name.startswith("array"):
            return Flow(is_open=True, arrays=frozenset({self._place(node)}))
        if name.startswith(("sync", "threadfence")):
            self._state = {k: v for k, v in self._state.items() if not isinstance(k, Element)}
            self._state.setdefault(_BARRIER, Flow())
            self._assigned.add(_BARRIER)
        is_steady = name in ("grid", "gridsize")
        result = replace(
            result, is_open=True, varies=frozenset(() if is_steady else self._ledger.loops)
        )
        return self._ledger.product(node, result) if ".random." in path else result

    @contextmanager
    def _inside(self, frame: _Frame) -> Iterator[None]:
        outer, self._frame = self._frame, frame
        yield
        self._frame = outer

    def _place(self, node: ast.AST) -> Hashable:
        return self._frame.calls, node

    def _end_block(self, node: ast.AST) -> None:
        self._ledger.block = self._place(node)
        self._ranking.start_block()


def _size_of(array: Flow) -> Flow:
    """Only an argument's size is unknown when compiling."""
    is_argument = any(isinstance(name, str) for name in array.arrays)
    return Flow(varies=array.varies, is_open=array.is_open and is_argument)
