"""Holds the types that kfix infers for a module against those that Numba gave it."""

import ast
import dis
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from numba import types

from kfix.discover.kernels import Kernel, Kernels
from kfix.discover.modules import Module
from kfix.engine.rewriter import why_unsupported
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar, Unknown, Value
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.source.text import SourceText
from oracle.type_claims import described, dtype_of, includes, plain, precision
from oracle.type_guards import reachable
from oracle.typemaps import Typemap

Span = tuple[type, int | None, int | None, int | None]  # a class of node, its column and its end
Offsets = dict[Span, list[tuple[int, int]]]
AS_WRITTEN, TOLD = "as written", "told the arguments' types"
NOT_TYPED = "with no type in Numba"  # pruned, folded into a constant, or a name's right side
_YIELDS = {  # the bytecode that gives the value of each kind of expression
    "BINARY_SUBSCR": ast.Subscript,
    "BINARY_SLICE": ast.Subscript,
    "BINARY_OP": ast.BinOp,
    "COMPARE_OP": ast.Compare,
    "UNARY_NEGATIVE": ast.UnaryOp,
    "UNARY_INVERT": ast.UnaryOp,
    "LOAD_ATTR": ast.Attribute,
    "LOAD_GLOBAL": ast.Name,
    "LOAD_DEREF": ast.Name,
    "CALL": ast.Call,
    "CALL_KW": ast.Call,
}
_SCOPES = (ast.Lambda, ast.FunctionDef, ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)


def compare_types(source: bytes, typemaps: Sequence[Typemap], path: Path | None = None) -> Findings:
    module = Module(SourceText(source, "case.py"), path)
    program, findings = Program(module, Kernels(module, {})), Findings()
    offsets = _offsets(compile(source, "<case>", "exec"))
    for kernel in program.kernels.found:
        if why_unsupported(kernel):
            continue
        lines = range(kernel.first_line, (kernel.node.end_lineno or 0) + 1)
        as_written = KernelFacts(program, kernel, kernel.node)
        for typemap in typemaps:
            places = (*typemap.reads, *typemap.stores)
            is_own = typemap.first_line == kernel.first_line
            if is_own or any(line in lines for line, _ in places):  # or inlined
                _Comparison(as_written, typemap, offsets, findings, AS_WRITTEN).run()
            if is_own:
                told = partial(_told, typemap.arguments)
                facts = KernelFacts(program, kernel, kernel.node, supposing=told)
                _Comparison(facts, typemap, offsets, findings, TOLD).run()
    findings.wrong = list(dict.fromkeys(findings.wrong))
    return findings


def _offsets(module: CodeType) -> Offsets:
    """The line and the offset of each expression's bytecode, unless a lambda's are the same."""
    steps = [(step, step.positions) for step in _instructions(module) if step.positions]
    uses = Counter((at.lineno, step.offset) for step, at in steps)
    offsets: Offsets = {}
    for step, at in steps:
        if step.opname in _YIELDS and at.lineno and uses[at.lineno, step.offset] == 1:
            span = _YIELDS[step.opname], at.col_offset, at.end_lineno, at.end_col_offset
            offsets.setdefault(span, []).append((at.lineno, step.offset))
    return offsets


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from dis.get_instructions(constant)
            yield from _instructions(constant)


def _told(arguments: dict[str, Any], state: State) -> State:
    """Most kernels have no signature, and would leave little to compare."""
    for name, given in arguments.items():
        kind, value = plain(given), state.variables.get(name)
        if isinstance(value, Unknown) and (dtype := dtype_of(kind)):
            rank, layout = (kind.ndim, kind.layout) if isinstance(kind, types.Array) else (0, "")
            known = ArgumentType.of(rank, frozenset({dtype}), is_row_major=layout == "C")
            if layout and not rank:
                known = ArgumentType(is_array=True, rank_is_exact=True, options=known.options)
            state = state.learning(value.identity, known)
    return state


class _Comparison:
    """Of one kernel with one compilation."""

    def __init__(
        self, facts: KernelFacts, typemap: Typemap, offsets: Offsets, findings: Findings, mode: str
    ) -> None:
        self._facts, self._typemap, self._offsets = facts, typemap, offsets
        self._findings, self._mode = findings, mode
        self._kernel: Kernel = facts.kernel
        self._is_own = typemap.first_line == self._kernel.first_line
        self._dtypes: dict[Hashable, tuple[str | None, str]] = {}

    def run(self) -> None:
        facts, body = self._facts, self._kernel.node.body
        statements = list(reachable(body, self._types_in_test))
        is_refused = statements[-1] in body and statements[-1] is not body[-1]
        is_refused |= isinstance(statements[-1], ast.Raise) and body[-1] not in statements
        if is_refused:  # what a kernel learns holds only for the calls that its preconditions admit
            return
        for name, kind in self._typemap.arguments.items():
            if self._is_own and not self._typemap.outer and (value := facts.entry.get(name)):
                self._compare(self._kernel.node.lineno, name, value, {kind})
        starts = Counter(statement.lineno for statement in statements)
        for statement in filter(facts.is_reached, statements):
            for node, is_sure in _expressions(statement):
                value = facts.state(statement).refined(facts.value(node))
                kinds = self._temporary(node)
                if isinstance(node, ast.Name) and is_sure and starts[statement.lineno] == 1:
                    kinds = kinds or self._variable(statement, node)
                self._compare(node.lineno, node, value, kinds)

    def _temporary(self, node: ast.expr) -> set[Any]:
        span = type(node), node.col_offset, node.end_lineno, node.end_col_offset
        found = (self._typemap.temporaries.get(place, ()) for place in self._offsets.get(span, ()))
        return set().union(*found)

    def _variable(self, statement: ast.stmt, node: ast.Name) -> set[Any]:
        targets = (n.target for n in ast.walk(statement) if isinstance(n, ast.comprehension))
        if any(getattr(n, "id", None) == node.id for each in targets for n in ast.walk(each)):
            return set()  # Numba's IR has the comprehension's own variable under the same name
        is_stored = isinstance(node.ctx, ast.Store) and not isinstance(statement, ast.AugAssign)
        table = self._typemap.stores if is_stored else self._typemap.reads
        return set().union(*(table.get((line, node.id), ()) for line in _own_lines(statement)))

    def _types_in_test(self, statement: ast.stmt, name: str) -> set[Any]:
        typemap = self._typemap.outer or self._typemap
        return set().union(*(typemap.reads.get((line, name), ()) for line in _own_lines(statement)))

    def _compare(self, line: int, subject: ast.expr | str, value: Value, kinds: set[Any]) -> None:
        if not (known := precision(value)):
            return
        if kinds or not self._typemap.outer:
            self._findings.counts[f"Types, {self._mode}: {known if kinds else NOT_TYPED}"] += 1
        for kind in kinds:
            text = subject if isinstance(subject, str) else ast.unparse(subject)
            start = f"line {line}, {self._mode}: `{text}` is {kind}, but kfix has"
            if not includes(value, kind):
                self._findings.wrong.append(f"{start} {described(value)}")
            elif isinstance(value, (Scalar, Array)) and value.dtype.token and len(kinds) == 1:
                own = dtype_of(plain(kind)), text
                dtype, other = self._dtypes.setdefault(value.dtype.token, own)
                if dtype != own[0]:
                    self._findings.wrong.append(f"{start} the dtype of `{other}`, which is {dtype}")


def _own_lines(statement: ast.stmt) -> range:
    ends = [node.end_lineno or 0 for node, _ in _expressions(statement)]
    return range(statement.lineno, max([statement.lineno, *ends]) + 1)


def _expressions(node: ast.AST, is_sure: bool = True) -> Iterator[tuple[ast.expr, bool]]:
    """Those of a statement itself, and whether Numba types each whenever it types the statement."""
    for number, child in enumerate(ast.iter_child_nodes(node)):
        if isinstance(child, (ast.stmt, ast.Constant, *_SCOPES)) or isinstance(node, _SCOPES):
            continue
        is_optional = isinstance(node, (ast.IfExp, ast.BoolOp)) and number > 0
        if isinstance(child, ast.expr) and not isinstance(child, ast.Slice):
            yield child, is_sure and not is_optional
        yield from _expressions(child, is_sure and not is_optional)
