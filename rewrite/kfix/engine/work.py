"""A rough price of each statement, in simple operations. No result may depend on it.

A length or a number of iterations that the source does not give counts as ten. That favours
changes which save allocations, as they matter most where arrays are short.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod

from kfix.discover.kernels import Kernel
from kfix.facts.domain.values import Array, Callee, Value
from kfix.facts.functions.forms import Draw, Shuffle, Solve, Ufunc
from kfix.facts.functions.row import Cost
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.loops.frequency import is_rare, repeating_loops
from kfix.facts.loops.invariants import cost_of
from kfix.facts.uses.array_work import is_opaque, passes, stores_array
from kfix.syntax.tree import LOOPS, anchor, blocks, own_nodes, walk_statements

_USUAL_LENGTH, _LONGEST = 10, 100
_RARE = 0.01
_ALLOCATION = 100
_SLICE_STORE, _STORED_ELEMENT = 100, 5  # Numba checks, broadcasts and looks for overlap
_TEMPORARY_ELEMENT = 4  # written to fresh memory, and read back
_LIBRARY_CALL = 300  # into LAPACK, or code that kfix cannot see
_FUNCTIONS = {Cost.CHEAP: 1, Cost.INSTRUCTION: 8, Cost.INTRINSIC: 30, Cost.CALL: 30}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript)


@dataclass(frozen=True)
class Price:
    """Of all the runs of a statement in one call, less the statements inside it."""

    runs: float
    whole: float
    waste: float  # the part that goes to temporaries and to stores to slices


class Work:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._callees: dict[Kernel, float] = {}

    @cached_property
    def prices(self) -> dict[ast.stmt, Price]:
        statements = filter(self._facts.is_reached, walk_statements(self._facts.function.body))
        return {statement: self._price(statement) for statement in statements}

    @cached_property
    def total(self) -> float:
        return 1 + sum(price.whole for price in self.prices.values())

    @cached_property
    def by_place(self) -> dict[Hashable, list[Price]]:
        """For each statement of the file, those that stand in its place."""
        found: dict[Hashable, list[Price]] = defaultdict(list)
        for statement, price in self.prices.items():
            found[anchor(statement)].append(price)
        return found

    def settled(self) -> Work:
        """Itself, priced now, since facts do not outlast an edit of the kernel."""
        _ = self.by_place, self.total
        return self

    def waste_shares(self) -> dict[Hashable, float]:
        """What each place would save without its waste, were there one allocation at least."""
        found = {}
        for place, prices in self.by_place.items():
            known = sum(price.waste for price in prices)
            waste = known or _ALLOCATION * max(price.runs for price in prices)
            found[place] = waste / (self.total + waste - known)
        return found

    def share(self, statements: Iterable[ast.stmt]) -> float:
        """Of the kernel's work, with all that is inside them."""
        inside = self.prices.keys() & set(walk_statements(statements))
        return sum(self.prices[statement].whole for statement in inside) / self.total

    def _price(self, statement: ast.stmt) -> Price:
        facts = self._facts
        counts = (facts.iterations(loop) for loop in repeating_loops(facts, statement))
        runs = prod(_length(getattr(each, "count", None)) for each in counts)
        nodes = [node for node in own_nodes(statement) if isinstance(node, ast.expr)]
        outermost = (node for node in nodes if facts.parents.get(node) is statement)
        waste = _ALLOCATION * sum(facts.effects(node).allocations for node in outermost)
        made = (node for node in passes(facts, statement) if not _is_stored(node))
        waste += _TEMPORARY_ELEMENT * sum(_elements(facts.value(node)) for node in made)
        useful = 1 + sum(map(self._of_node, nodes))
        for target in filter(_is_stored, nodes):
            elements = _elements(facts.value(target))
            useful += elements
            if stores_array(facts, statement):
                waste += _SLICE_STORE + _STORED_ELEMENT * max(elements, 2)
        weight = runs * (_RARE if is_rare(facts, statement) else 1)
        return Price(weight, weight * (useful + waste), weight * waste)

    def _of_node(self, node: ast.expr) -> float:
        facts = self._facts
        if isinstance(node, ast.Call):
            return self._of_call(node)
        if isinstance(node, (ast.Name, ast.Subscript)):
            is_read = isinstance(facts.parents.get(node), (ast.BinOp, ast.UnaryOp, ast.Compare))
            is_whole = is_read and isinstance(facts.value(node), Array)
            return _elements(facts.value(node)) if is_whole else isinstance(node, ast.Subscript)
        if not isinstance(node, _OPERATIONS):
            return 0
        elements = _elements(facts.value(node))
        if isinstance(getattr(node, "op", None), ast.MatMult):
            return _LIBRARY_CALL + elements * _USUAL_LENGTH
        divides = isinstance(getattr(node, "op", None), (ast.Div, ast.FloorDiv, ast.Mod))
        return elements * _FUNCTIONS[Cost.INSTRUCTION if divides else cost_of(facts, node)]

    def _of_call(self, call: ast.Call) -> float:
        facts, callee = self._facts, self._facts.value(call.func)
        passed = (facts.value(argument) for argument in call.args)
        handed = sum(self._of_kernel(each.kernel) for each in passed if isinstance(each, Callee))
        if isinstance(callee, Callee):
            return self._of_kernel(callee.kernel) + _USUAL_LENGTH * handed
        if not facts.library(call.func):
            return _LIBRARY_CALL * facts.effects(call).ordered + _USUAL_LENGTH * handed
        bound = facts.library_call(call)
        elements = max(_elements(facts.value(each)) for each in (call, *bound.arguments))
        function = bound.function
        if function.result is None or isinstance(function.form, Solve):
            return _LIBRARY_CALL + elements * _USUAL_LENGTH + _USUAL_LENGTH * handed
        if function.cost is Cost.CHEAP and not isinstance(function.form, Ufunc):
            return 1
        is_slow = isinstance(function.form, (Ufunc, Draw, Shuffle)) or is_opaque(facts, call)
        return elements * (_FUNCTIONS[function.cost] if is_slow else 1)

    def _of_kernel(self, kernel: Kernel) -> float:
        """By its text alone, as facts would take too long. The caller's know its allocations."""
        if kernel not in self._callees:
            self._callees[kernel] = _LIBRARY_CALL  # for a recursive call
            self._callees[kernel] = self._of_block(kernel, _code(self._facts.program, kernel))
        return self._callees[kernel]

    def _of_block(self, kernel: Kernel, block: list[ast.stmt]) -> float:
        total = 0.0
        for statement in block:
            inner = [self._of_block(kernel, each) for each in blocks(statement)]
            total += max(inner, default=0) * (_USUAL_LENGTH if isinstance(statement, LOOPS) else 1)
            total += 1 + sum(self._of_text(kernel, node) for node in own_nodes(statement))
        return total

    def _of_text(self, kernel: Kernel, node: ast.AST) -> float:
        match node:
            case ast.Call(func=ast.Name(id=name)):
                callee = self._facts.program.function_or_module(name, kernel.scope)
                return self._of_kernel(callee.kernel) if isinstance(callee, Callee) else 1
            case ast.Call():
                return _USUAL_LENGTH
        return isinstance(node, _OPERATIONS)


def _code(program: Program, kernel: Kernel) -> list[ast.stmt]:
    return (program.current(kernel) if program.owns(kernel) else kernel.node).body


def _is_stored(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)


def _length(known: int | None) -> int:
    return _USUAL_LENGTH if known is None else max(1, min(known, _LONGEST))


def _elements(value: Value) -> int:
    if not isinstance(value, Array):
        return 1
    return prod(_length(n.constant) for n in value.shape) if value.shape else _USUAL_LENGTH
