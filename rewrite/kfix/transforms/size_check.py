"""The one check at the top of a CUDA kernel that lets it count and divide in 32 bits."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from kfix.conditions.condition import AllOf
from kfix.conditions.guards import notice, spelling_in
from kfix.conditions.sizes import LIMIT, LIMIT_CODE, CodeBound, Relation
from kfix.context import Context
from kfix.facts.device.ceilings import Ceilings
from kfix.facts.domain import launch
from kfix.facts.domain.affine import Affine, Symbol, fixed
from kfix.facts.domain.state import State
from kfix.facts.domain.values import integer_of
from kfix.facts.functions.generated import OVERLAP
from kfix.facts.infer.ranges import Iterations
from kfix.facts.loops.wraparound import may_overflow
from kfix.facts.structure.pruning import asks_about_type, preamble_length
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import Edits, anchor, names_in, same_code, variant, walk, walk_statements

_LARGEST_FACTOR, _LARGEST_OFFSET = 16, 2**20
_MESSAGE = "too large for 32-bit indices"
_ALSO_NEEDED = "; 32-bit sizes"


@dataclass(frozen=True)
class SizeCheck:
    """What has to be added; nothing, if the bounds are known to fit."""

    preamble: Sequence[ast.stmt] = ()
    edits: Edits = field(default_factory=dict)
    precondition: str | None = None


def size_check(context: Context, loop: ast.For, iterations: Iterations) -> SizeCheck | None:
    """None if the loop cannot count in 32 bits."""
    facts, start, stop, step = context.facts, iterations.start, iterations.stop, iterations.step
    state = facts.state(loop)
    if not (start and stop and step and all(map(state.is_nonnegative, (start, stop, step - 1)))):
        return None
    return check_of_sizes(context, loop, (stop + step, start + 1))


def check_of_operand(context: Context, statement: ast.stmt, node: ast.expr) -> SizeCheck | None:
    """What lets a uint32 hold it; None if nothing can."""
    facts = context.facts
    if Ceilings(facts).of(node) is not None:
        return SizeCheck()
    number = integer_of(facts.value(node))
    if not (number and facts.state(statement).is_nonnegative(number)) or may_overflow(facts, node):
        return None
    return check_of_sizes(context, statement, [number + 1])


def check_of_sizes(
    context: Context, statement: ast.stmt, wanted: Sequence[Affine]
) -> SizeCheck | None:
    """What keeps each of `wanted` at most 2**32 at the statement; None if nothing can."""
    state = context.facts.state(statement)
    top = _Top(context, state)
    sizes: list[Affine] = []
    for size in wanted:
        if state.at_most(size, fixed(LIMIT)):
            continue
        ceiling = top.ceiling(size) if _may_refuse_launch(context, statement) else None
        if ceiling is None or not _is_seldom_large(ceiling):
            return None
        if _multiplies_arrays(ceiling) and _may_be_skipped(context, statement):
            return None
        sizes.append(ceiling)
        state = state.assuming(fixed(LIMIT) - ceiling)
    return _check(context, top, sizes) if sizes else SizeCheck()


def _is_seldom_large(size: Affine) -> bool:
    """The check is for huge arrays and grids, and must not refuse small ones."""
    factors = [factor for _, factor in size.terms]
    return bool(factors) and max(factors) <= _LARGEST_FACTOR and size.offset <= _LARGEST_OFFSET


def _multiplies_arrays(size: Affine) -> bool:
    """As `n * n` does, which is huge for an ordinary `n`, and unlike `x.shape[0] * x.shape[1]`."""
    for product in (symbol for symbol, _ in size.terms if symbol.kind == "product"):
        factors = _factors(product)
        arrays = {symbol.parts[0] for symbol in factors if symbol.kind == "extent"}
        has_length = any(symbol.kind == "extent" for symbol in factors)
        if has_length and (len(arrays) > 1 or len(set(factors)) < len(factors)):
            return True
    return False


def _factors(symbol: Symbol) -> list[Symbol]:
    if symbol.kind != "product":
        return [symbol]
    return [each for part in symbol.operands for s, _ in part.terms for each in _factors(s)]


def _may_be_skipped(context: Context, statement: ast.stmt) -> bool:
    """Then a launch whose sizes are too large for it may be an ordinary one."""
    facts = context.facts
    code = facts.function.body[preamble_length(facts.function.body) :]
    earlier = takewhile(lambda each: each is not statement, walk_statements(code))
    leaves = (ast.Return, ast.Break, ast.Continue)
    return any(isinstance(each, leaves) for each in earlier) or any(
        isinstance(around, (ast.If, ast.While)) for around in facts.ancestors(statement)
    )


def _may_refuse_launch(context: Context, statement: ast.stmt) -> bool:
    """A device function cannot end its caller, and the sizes of pruned code may not exist."""
    facts = context.facts
    options = facts.kernel.options
    returns_value = any(
        isinstance(node, ast.Return) and node.value for node in walk(facts.function)
    )
    is_launched = options.decorator == "cuda.jit" and not options.may_be_on("device")
    return (
        is_launched
        and not returns_value
        and not facts.program.callers(facts.kernel)
        and facts.is_always_typed(statement)
        and not facts.has_prunable_part(statement)
        and statement not in facts.function.body[: preamble_length(facts.function.body)]
        and context.builtin("print") is not None
    )


class _Top:
    """What can be said at the top of the kernel, alike in every thread."""

    def __init__(self, context: Context, state: State) -> None:
        self._context, self._state = context, state
        at_entry = replace(state, variables=context.facts.entry.variables)
        self._writer = AffineWriter(context.facts, at_entry, other=self._launch_size)

    def ceiling(self, size: Affine, depth: int = 0) -> Affine | None:
        """Something that can be written there, and that `size` never exceeds."""
        size = self._state.simplified(size)
        local = [(s, f) for s, f in size.terms if not self._is_size(s)]
        if not local:
            return size
        symbol, factor = local[-1]
        for known in (*self._state.assumed, *symbol.bounds) if depth < 8 else ():
            weight = known.coefficient(symbol)
            if abs(weight) == 1 and weight * factor < 0:
                if found := self.ceiling(size + known * abs(factor), depth + 1):
                    return found
        return None

    def _is_size(self, symbol: Symbol) -> bool:
        """A scalar argument may be huge on an ordinary call: a limit, say, or an identifier."""
        if symbol.kind == "product":
            factors = (s for part in symbol.operands for s, _ in part.terms)
            return all(not s.parameter and self._is_size(s) for s in factors)
        if symbol.parameter and not self._is_limited_on_entry(symbol):
            return False
        return self._writer.to_code(symbol.value) is not None

    def _is_limited_on_entry(self, symbol: Symbol) -> bool:
        """By a precondition, which the check comes after."""
        facts = self._context.facts
        state = facts.state(facts.function.body[preamble_length(facts.function.body)])
        return state.is_nonnegative(symbol.value) and state.at_most(symbol.value, fixed(LIMIT))

    def within_limit(self, size: Affine) -> CodeBound:
        relation: Relation = "<" if size.offset == 1 else "<="
        code = self._writer.to_code(size - (size.offset == 1))
        assert code is not None
        return CodeBound(ast.unparse(code), relation, LIMIT_CODE, frozenset(names_in(code)))

    def _launch_size(self, symbol: Symbol) -> ast.expr | None:
        if symbol.parameter and self._is_limited_on_entry(symbol):  # a float, perhaps
            return build.call(self._context.library("numpy.int64"), build.name(symbol.parameter))
        axis = symbol.parts[0] if symbol.parts else None
        if symbol.kind not in ("gridsize", "blockDim", "gridDim") or not isinstance(axis, int):
            return None

        def register(name: str) -> ast.expr:
            return ast.Attribute(
                self._context.library(f"numba.cuda.{name}"), launch.AXES[axis], ast.Load()
            )

        try:
            if symbol.kind != "gridsize":
                return register(symbol.kind)
            if axis == 0:
                return build.call(self._context.library("numba.cuda.gridsize"), ast.Constant(1))
            return ast.BinOp(register("blockDim"), ast.Mult(), register("gridDim"))
        except Refusal:
            return None


def _check(context: Context, top: _Top, sizes: list[Affine]) -> SizeCheck:
    function, numpy = context.facts.function, spelling_in(context)
    limits = AllOf(tuple(map(top.within_limit, sizes)))
    test, precondition = build.expression(limits.rejection(numpy)), limits.requirement(numpy)
    for guard in reversed(function.body[: preamble_length(function.body)]):
        if not isinstance(guard, ast.If):
            continue
        if body := _shared_body(context, guard, sizes):
            known = [c for c in _clauses(guard.test) if not _is_covered(context, c, sizes)]
            joint = variant(guard, test=_any([*known, *_clauses(test)]), body=body)
            return SizeCheck((), {guard: [joint]}, precondition)
        if any(map(asks_about_type, walk(guard.test))):
            break  # the sizes may exist only for the types that it lets through
    refusal = [notice(f"{function.name}: {_MESSAGE}"), ast.Return()]
    return SizeCheck([ast.If(test, refusal, [])], {}, precondition)


def _shared_body(context: Context, guard: ast.If, sizes: list[Affine]) -> list[ast.stmt] | None:
    """What the guard does once it tests these sizes too; None if they need their own.

    Each `print` costs a dozen instructions, but a guard that only tests types compiles to none.
    """
    match guard.body:
        case [ast.Expr(value=ast.Call(args=[ast.Constant(value=str(message))])), leave]:
            limits = list(map(_is_size_limit, _clauses(guard.test)))
        case _:
            return None
    if all(limits):
        return guard.body
    # A scalar is known to be an integer only after the guard that says so.
    if any(symbol.parameter for size in sizes for symbol, _ in size.terms):
        return None
    if any(limits):
        return guard.body
    return [notice(message + _ALSO_NEEDED), leave] if _is_run_for_tune(context, guard) else None


def _is_size_limit(clause: ast.expr) -> bool:
    """As in `x.shape[0] + cuda.gridsize(1) > 2**32`. A bare argument is not a size."""
    match clause:
        case ast.Compare(left=left, ops=[ast.Gt() | ast.GtE()], comparators=[right]):
            return _is_limit(right) and not isinstance(left, ast.Name)
    return False


def _is_limit(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and same_code(node, build.expression(LIMIT_CODE))


def _is_run_for_tune(context: Context, guard: ast.If) -> bool:
    """Whether it is `tune`'s, and tests more than types. The author's keeps its message."""
    if anchor(guard) is None:  # not in the source yet
        if any(isinstance(node, build.ORDERINGS) for node in ast.walk(guard.test)):
            return True
    return any(_is_tunes_own(context, clause) for clause in _clauses(guard.test))


def _is_tunes_own(context: Context, clause: ast.expr) -> bool:
    """`_overlap(a, b)`, `_overlap(a, b) and ...` or `not 0 <= n < 2**32`."""
    match clause:
        case ast.Call(func=test) | ast.BoolOp(values=[ast.Call(func=test), _]):
            return context.facts.library(test) == OVERLAP.path
        case ast.UnaryOp(op=ast.Not(), operand=ast.Compare(comparators=[_, high])):
            return _is_limit(high)
    return False


def _clauses(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) else [test]


def _is_covered(context: Context, clause: ast.expr, sizes: list[Affine]) -> bool:
    facts = context.facts
    match clause:
        case ast.Compare(left=left, ops=[ast.Gt() | ast.GtE() as op], comparators=[right]):
            size = integer_of(facts.value(left))
            if size and integer_of(facts.value(right)) == fixed(LIMIT):
                old = size + isinstance(op, ast.GtE)
                return any(facts.entry.at_most(old, new) for new in sizes)
    return False


def _any(clauses: Sequence[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.Or(), list(clauses)) if clauses[1:] else clauses[0]
