"""Arithmetic that starts and ends in float32, and is float64 only through the numbers it meets."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from enum import Enum
from functools import cached_property, lru_cache

from kfix.facts.domain import dtypes
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import Array, Scalar, items_of
from kfix.facts.functions.forms import Atomic
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.signatures import signatures
from kfix.facts.infer.twins import Results
from kfix.facts.uses.float_flow import assigned, constant_value, operands, targets_of
from kfix.syntax.tree import own_nodes, walk

_TINY, _HUGE = 2.0**-126, 2.0**127
Variable = frozenset[ast.AST]  # definitions that share a read, and so a type


class Kind(Enum):
    SINGLE = "float32, once the numbers in it are"
    NUMBER = "takes the precision of what it meets, as a Python number does in NumPy"
    OTHER = "float64 data, or not known"


def is_float32(facts: KernelFacts, node: ast.AST) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.only == "float32"


@lru_cache(maxsize=4)
def narrowing(facts: KernelFacts, scalars: bool, accumulators: bool) -> Narrowing | None:
    """None for a kernel in which nothing is known to be float32."""
    nodes = (n for n in walk(facts.function) if isinstance(n, (ast.Name, ast.Subscript, ast.Call)))
    has_float32 = any(is_float32(facts, node) for node in nodes)
    return Narrowing(facts, scalars, accumulators) if has_float32 else None


class Narrowing:
    """With `scalars`, integers and arguments count as numbers too, though their size is unknown.

    With `accumulators`, a variable that is computed from itself may become float32.
    """

    def __init__(self, facts: KernelFacts, scalars: bool, accumulators: bool) -> None:
        self._facts, self._scalars, self._accumulators = facts, scalars, accumulators
        self._variables: dict[ast.AST, Variable] = {}
        self._kinds: dict[ast.AST, Kind] = {}
        self._reads: dict[Variable, list[ast.Name]] = {}
        for node in walk(facts.function):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                if node not in self._variables and facts.is_plain_local(node.id):
                    web = facts.flow.web(node)
                    variable = frozenset[ast.AST](web.definitions)
                    self._variables |= dict.fromkeys(variable, variable)
                    self._reads[variable] = web.reads
        self._variables |= {r: v for v, reads in self._reads.items() for r in reads}
        self._single = self._fed_by_float32()
        while refuted := {v for v in self._single if not self._may_be_single(v)}:
            self._single = self._fed_by_float32(self._single - refuted)
            self._kinds.clear()

    def numbers_in(self, statement: ast.stmt) -> list[ast.expr]:
        """Those to cast, for the statement to stay in float32."""
        facts, found = self._facts, []
        for node in own_nodes(statement):
            parts = operands(facts, node)
            numbers = [part for part in parts if self.kind(part) is Kind.NUMBER]
            if numbers and self.kind(node) is Kind.SINGLE and not is_float32(facts, node):
                if self._ends_in_float32(node, set()) and not self._gains_nothing(node, parts):
                    found += numbers
            elif self._variables.get(node) in self._single and node in self._variables[node]:
                source = assigned(facts, node)
                if isinstance(source, ast.expr) and self.kind(source) is Kind.NUMBER:
                    found += [source] * (source not in found)
            elif isinstance(node, ast.Return) and node.value and self._returns_float32:
                found += [node.value] * (self.kind(node.value) is Kind.NUMBER)
        return found

    @cached_property
    def _returns_float32(self) -> bool:
        """Whether it is a twin that may, and will once the numbers that it returns are cast."""
        ends = (node.value for node in walk(self._facts.function) if isinstance(node, ast.Return))
        kinds = {self.kind(value) if value else Kind.OTHER for value in ends}
        return None in self._single_results and Kind.SINGLE in kinds and Kind.OTHER not in kinds

    @property
    def _single_results(self) -> Results:
        return self._facts.program.twins.single_results.get(self._facts.kernel, frozenset())

    def single_results(self, call: ast.Call) -> Results:
        """Those of the call's results that could be float32, for all that becomes of them."""
        match self._facts.parents[call]:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]):
                if any(isinstance(target, ast.Starred) for target in targets):
                    return frozenset()
                return frozenset(n for n, t in enumerate(targets) if self._keeps_float32(t, set()))
        return frozenset({None} if self._ends_in_float32(call, set()) else ())

    def widens(self, call: ast.Call) -> bool:
        """Whether it makes float64 of float32, where float32 would do."""
        facts = self._facts
        results = items_of(facts.value(call)) or [facts.value(call)]
        fed = self._fed_by_float32()
        return (
            any(isinstance(r, Scalar) and "float64" in r.dtype.options for r in results)
            and any(self._holds_float32(n) or self._variables.get(n) in fed for n in walk(call))
            and bool(self.single_results(call))
        )

    def accumulator(self, definition: ast.AST) -> Variable | None:
        """The variable, if it is computed from itself and could be float32."""
        variable = self._variables.get(definition)
        return variable if variable in self._single and variable in self._recurrences else None

    # Forwards from the data

    def kind(self, node: ast.AST) -> Kind:
        if node not in self._kinds:
            self._kinds[node] = Kind.OTHER  # for a name that leads back to itself
            self._kinds[node] = self._kind(node)
        return self._kinds[node]

    def _kind(self, node: ast.AST) -> Kind:
        facts = self._facts
        if is_float32(facts, node) or self._variables.get(node) in self._single:
            return Kind.SINGLE
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return Kind.OTHER  # the target of an update takes no cast
        if (number := constant_value(facts, node)) is not None:
            fits = number == 0 or math.isinf(number) or _TINY <= abs(number) <= _HUGE
            return Kind.NUMBER if fits else Kind.OTHER
        kinds = set(map(self.kind, operands(facts, node)))
        if Kind.SINGLE in kinds and Kind.OTHER not in kinds:
            return Kind.SINGLE
        return Kind.NUMBER if self._scalars and self._is_plain_number(node) else Kind.OTHER

    def _is_plain_number(self, node: ast.AST) -> bool:
        """An integer, or a real number that comes from no array."""
        value = self._facts.value(node)
        if not isinstance(value, Scalar) or value.dtype.within(dtypes.INTEGERS):
            return isinstance(value, Scalar)
        if not value.dtype.within(dtypes.REAL):
            return False
        if (variable := self._variables.get(node)) and variable in self._recurrences:
            return False  # a clock, say, whose small steps would be lost
        if isinstance(node, ast.Name):
            seen = self._facts.flow.definitions_seen(node) - {self._facts.function}
            parts = [assigned(self._facts, definition) for definition in seen]
            is_followed = variable or not seen
            return bool(is_followed) and all(p and self.kind(p) is Kind.NUMBER for p in parts)
        return set(map(self.kind, operands(self._facts, node))) == {Kind.NUMBER}

    def _leaves(self, variable: Variable) -> Iterator[ast.AST]:
        pending = [source for d in variable if (source := assigned(self._facts, d))]
        while pending:
            yield (node := pending.pop())
            pending += operands(self._facts, node)

    def _fed_by_float32(self, among: set[Variable] | None = None) -> set[Variable]:
        fed: set[Variable] = set()
        while new := {
            variable
            for variable in (self._reads.keys() if among is None else among) - fed
            if any(
                is_float32(self._facts, leaf) or self._variables.get(leaf) in fed
                for leaf in self._leaves(variable)
            )
        }:
            fed |= new
        return fed

    @cached_property
    def _recurrences(self) -> set[Variable]:
        """Those with a definition that feeds itself, on a later iteration of a loop."""
        facts = self._facts
        inputs = {
            definition: {
                seen
                for leaf in self._leaves(frozenset({definition}))
                if isinstance(leaf, ast.Name)
                for seen in facts.flow.definitions_seen(leaf)
            }
            for variable in self._reads
            for definition in variable
            if facts.loops_around(facts.statement_of(definition))
        }
        for middle, further in inputs.items():
            for known in inputs.values():
                known |= further if middle in known else set()
        return {self._variables[d] for d, known in inputs.items() if d in known}

    def _may_be_single(self, variable: Variable) -> bool:
        facts, reads = self._facts, self._reads[variable]
        if reads and all(is_float32(facts, read) for read in reads):
            return True
        if variable in self._recurrences and not self._accumulators:
            return False
        for read in reads:
            if facts.function in facts.flow.definitions_seen(read):
                if not self._is_float32_argument(read.id, facts.statement_of(read)):
                    return False
        sources = [assigned(facts, definition) for definition in variable]
        return all(
            source and self.kind(source) is not Kind.OTHER and self._ends_in_float32(source, set())
            for source in sources
        )

    def _is_float32_argument(self, name: str, statement: ast.stmt) -> bool:
        facts = self._facts
        state = facts.state(statement) if facts.is_reached(statement) else facts.entry
        value = state.refined(facts.entry.variables[name])
        return isinstance(value, Scalar) and value.dtype.only == "float32"

    # Onwards to the results

    def _ends_in_float32(self, node: ast.AST, visited: set[Variable]) -> bool:
        """Whether all that the value reaches is float32 memory, a cast or a comparison."""
        facts, parent = self._facts, self._facts.parents[node]
        if targets := targets_of(facts, node):
            return all(self._keeps_float32(target, visited) for target in targets)
        if node in (parts := operands(facts, parent)):
            is_known = all(self.kind(p) is not Kind.OTHER or self._is_double(p) for p in parts)
            return is_known and self._ends_in_float32(parent, visited)
        match parent:
            case ast.Compare(ops=ops):
                return all(isinstance(op, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)) for op in ops)
            case ast.Call(func=function, args=[array, _, value]) if value is node:
                is_atomic = isinstance(facts.library_function(function).form, Atomic)
                return is_atomic and self._holds_float32(array)
            case ast.Call(func=function):
                return TYPE_PATHS.get(facts.library(function) or "") == "float32"
            case ast.Tuple(elts=items) if isinstance(facts.parents[parent], ast.Return):
                is_sole = sum(isinstance(n, ast.Return) for n in walk(facts.function)) == 1
                return is_sole and list[ast.AST](items).index(node) in self._single_results
            case ast.Return() if None in self._single_results:
                return True
            case ast.Return():
                declared = signatures(facts.kernel.options) or []
                single = ArgumentType.of(0, frozenset({"float32"}))
                return {signature.result for signature in declared} == {single}
        return False

    def _is_double(self, node: ast.AST) -> bool:
        value = self._facts.value(node)
        return isinstance(value, Scalar) and value.dtype.within(dtypes.REAL)

    def _holds_float32(self, node: ast.AST) -> bool:
        value = self._facts.value(node)
        return isinstance(value, (Scalar, Array)) and value.dtype.only == "float32"

    def _keeps_float32(self, target: ast.expr, visited: set[Variable]) -> bool:
        if isinstance(target, ast.Subscript):
            return self._holds_float32(target.value) and self._holds_float32(target)
        if (variable := self._variables.get(target)) is None:
            return False
        if variable in visited:
            return True
        visited.add(variable)
        if variable in self._recurrences and not self._accumulators:
            # It must stay as wide as it is, which a start such as `0.0` sees to.
            starts = (assigned(self._facts, definition) for definition in variable)
            values = (self._facts.value(start) for start in starts if start)
            if not any(
                isinstance(v, Scalar) and v.constant is not None and v.dtype.only != "float32"
                for v in values
            ):
                return False
        return all(self._ends_in_float32(read, visited) for read in self._reads[variable])

    def _gains_nothing(self, node: ast.AST, parts: list[ast.expr]) -> bool:
        """One operation that float64 code goes on from, or that the compiler narrows itself."""
        facts = self._facts
        if isinstance(node, ast.Call) or isinstance(getattr(node, "op", None), ast.Pow):
            return False
        numbers = [part for part in parts if not is_float32(facts, part)]
        if any(self.kind(part) is Kind.SINGLE for part in numbers):
            return False
        parent = facts.parents[node]
        if node in operands(facts, parent):
            return self.kind(parent) is Kind.OTHER
        is_stored = {type(target) for target in targets_of(facts, node)} == {ast.Subscript}
        values = [constant_value(facts, number) for number in numbers]
        return is_stored and all(v is not None and _is_exact(v) for v in values)


def _is_exact(number: float) -> bool:
    return (math.frexp(number)[0] * 2**24).is_integer()
