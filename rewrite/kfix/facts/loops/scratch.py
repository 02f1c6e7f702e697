"""Vectors that a loop's iterations use in turn, each reading only what it has written itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kfix.facts.domain.affine import ZERO, Affine
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.values import Array, integer_of, may_be_record
from kfix.facts.functions.forms import Fill, Generate
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.dependence import Settled
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import blocks, names_in, own_nodes, parameters

Span = tuple[Affine, Affine]  # from an element up to, but without, another


@dataclass(frozen=True)
class Scratch:
    made: ast.Assign
    memory: Memory
    elements: list[ast.Subscript]


def scratch_vectors(outer: LoopBody) -> Iterator[Scratch]:
    """Those that nothing else uses."""
    facts, inside = outer.facts, set(outer.nodes)
    for name in sorted(names_in(*outer.loop.body) - outer.assigned):
        array = outer.state.get(name)
        if not (isinstance(array, Array) and array.rank == 1 and facts.is_plain_local(name)):
            continue
        if name in parameters(facts.function):
            continue
        first, *uses = (facts.parents[mention] for mention in facts.flow.mentions[name])
        elements = [n for n in uses if isinstance(n, ast.Subscript) and n in inside]
        if not (
            isinstance(first, ast.Assign) and _is_new_vector(facts, first) and elements == uses
        ):
            continue
        is_plain = all(
            integer_of(facts.value(node.slice)) and not may_be_record(facts.value(node))
            for node in elements
        )
        if is_plain and _Coverage(outer, array, elements).of(outer.loop.body, []) is not None:
            yield Scratch(first, array.memory, elements)


def _is_new_vector(facts: KernelFacts, statement: ast.Assign) -> bool:
    match statement:
        case ast.Assign([ast.Name()], ast.Call(func=function, args=[length, *_])):
            form = facts.library_function(function).form
            is_plain = isinstance(form, Fill) or form is Generate.UNSET
            return is_plain and integer_of(facts.value(length)) is not None
    return False


class _Coverage:
    """Follows which elements an iteration has surely written."""

    def __init__(self, outer: LoopBody, array: Array, elements: Sequence[ast.Subscript]) -> None:
        self._facts, self._elements = outer.facts, set(elements)
        self._whole = ZERO, array.shape[0]
        self._settled = Settled(outer.facts, outer.loop)

    def of(self, block: Sequence[ast.stmt], spans: list[Span]) -> list[Span] | None:
        """What is written after the block; None if it may read anything else."""
        for statement in block:
            own = [node for node in own_nodes(statement) if node in self._elements]
            stores = [n for n in own if n in getattr(statement, "targets", ())]
            if not all(self._is_within(node, spans) for node in own if node not in stores):
                return None
            for store in stores:
                spans = _with(spans, (index := self._index(store), index + 1))
            if blocks(statement):
                if (after := self._of_compound(statement, spans)) is None:
                    return None
                spans = after
        return spans

    def _of_compound(self, statement: ast.stmt, spans: list[Span]) -> list[Span] | None:
        if not (sweep := self._sweep(statement)):
            is_safe = all(self.of(block, spans) is not None for block in blocks(statement))
            return spans if is_safe else None
        first, current, end = sweep
        if self.of(blocks(statement)[0], _with(spans, (first, current))) is None:
            return None
        return _with(spans, (first, end))

    def _sweep(self, statement: ast.stmt) -> tuple[Affine, Affine, Affine] | None:
        """Of a loop that writes one element after another: its first, its current and its end."""
        loop, iterations = counting_loop(self._facts, statement), self._facts.iterations(statement)
        if not (loop and iterations and iterations.start and iterations.stop):
            return None
        bounds = (*iterations.start.terms, *iterations.stop.terms)
        if not all(symbol in self._settled for symbol, _ in bounds):
            return None
        if any(any(exits_in(loop.loop.body, kind)) for kind in (ast.Break, ast.Continue)):
            return None
        for each in loop.loop.body:
            for store in (n for n in getattr(each, "targets", ()) if n in self._elements):
                index = self._index(store)
                if (shift := (index - loop.counter.value).constant) is not None:
                    return iterations.start + shift, index, iterations.stop + shift
        return None

    def _index(self, element: ast.AST) -> Affine:
        assert isinstance(element, ast.Subscript)
        index = integer_of(self._facts.value(element.slice))
        assert index
        return index

    def _is_within(self, element: ast.AST, spans: list[Span]) -> bool:
        state, index = self._facts.state(self._facts.statement_of(element)), self._index(element)
        return self._whole in spans or any(
            state.at_most(low, index) and state.at_most(index + 1, high) for low, high in spans
        )


def _with(spans: list[Span], new: Span) -> list[Span]:
    """One that goes on from another makes a longer one, even if it is empty or runs backwards."""
    return [*spans, new, *((low, new[1]) for low, high in spans if high == new[0])]
