"""What changes from one iteration of a loop to the next, and what does not."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Affine, Symbol
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.memory import Point
from kfix.facts.domain.values import Array, Items, Scalar, ShapeOf, Value
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import LOOPS, SCOPES, bound_names, names_in, own_nodes, walk, walk_statements

_FEW_ITERATIONS = 8
_PLAIN = (ast.Assign, ast.AugAssign, ast.If, ast.For, ast.Pass, ast.Continue)


def is_innermost(loop: ast.For) -> bool:
    return not any(isinstance(statement, LOOPS) for statement in walk_statements(loop.body))


def counting_loop(facts: KernelFacts, statement: ast.stmt) -> LoopBody | None:
    """For `for name in range(...)` in steps of 1 with no `else`, or the same with `prange`."""
    iterations = facts.iterations(statement)
    if not (
        iterations
        and iterations.step
        and iterations.step.constant == 1
        and isinstance(statement, ast.For)
    ):
        return None
    is_plain = isinstance(statement.target, ast.Name) and not statement.orelse
    return LoopBody(facts, statement) if is_plain else None


def long_inner_loop(facts: KernelFacts, statement: ast.stmt) -> LoopBody | None:
    """A counting loop that vectorising could speed up."""
    body = counting_loop(facts, statement)
    return body if body and is_innermost(body.loop) and not body.is_short else None


class LoopBody:
    def __init__(self, facts: KernelFacts, loop: ast.For) -> None:
        self.facts, self.loop = facts, loop
        self.state, self.effects = facts.state(loop), facts.effects(loop)

    @property
    def variable(self) -> str:
        assert isinstance(self.loop.target, ast.Name)
        return self.loop.target.id

    @property
    def counter(self) -> Symbol:
        value = self.facts.value(self.loop.target)
        assert isinstance(value, Scalar) and value.number and value.number.symbol
        return value.number.symbol

    @property
    def bounds(self) -> tuple[ast.expr | None, ast.expr]:
        """The start, if it is written, and the stop."""
        assert isinstance(self.loop.iter, ast.Call)
        first, *rest = self.loop.iter.args
        return (first, rest[0]) if rest else (None, first)

    @property
    def is_parallel(self) -> bool:
        """Whether it surely is this loop that is spread over threads."""
        threads = self.facts.threads
        return threads.loops_around(self.loop.body[0]) == (self.loop,) and threads.is_parallel(
            self.loop
        )

    @property
    def is_short(self) -> bool:
        """Whether it is known to make too few iterations to vectorise."""
        iterations = self.facts.iterations(self.loop)
        if not (iterations and iterations.start and iterations.stop):
            return False
        return self.state.at_most(iterations.stop, iterations.start + _FEW_ITERATIONS)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return [node for statement in self.loop.body for node in walk(statement)]

    @cached_property
    def assigned(self) -> set[str]:
        return bound_names(self.loop.target) | self.reassigned

    @cached_property
    def reassigned(self) -> set[str]:
        """Those that the body assigns."""
        return bound_names(*self.loop.body)

    def leaves_by(self, *kinds: type[ast.stmt]) -> bool:
        return any(any(exits_in(self.loop.body, kind)) for kind in kinds)

    @property
    def is_transparent(self) -> bool:
        """Whether the analyses see all that the body does to variables."""
        statements = list(walk_statements(self.loop.body))
        hidden = (*SCOPES, ast.Try, ast.TryStar, ast.With, ast.Match, ast.Yield, ast.YieldFrom)
        return (
            all(map(self.facts.is_reached, statements))
            and not any(isinstance(node, hidden) for node in self.nodes)
            and all(map(self.facts.is_plain_local, self.assigned))
        )

    @property
    def is_scalar_code(self) -> bool:
        """Whether it only computes numbers, loads and stores them, and runs all its iterations."""
        effects = self.effects
        return (
            not (effects.ordered or effects.allocations or effects.array_steps)
            and all(isinstance(s, _PLAIN) for s in walk_statements(self.loop.body))
            and self.is_transparent
        )

    # Values that stay

    def is_invariant(self, node: ast.expr, besides: Iterable[str] = ()) -> bool:
        """Whether `node` has one value all through the loop, given the names in `besides`."""
        effects, changing = self.facts.effects(node), self.assigned | self.facts.frame.volatile
        if effects.writes or effects.ordered or names_in(node) & (changing - set(besides)):
            return False
        state = self.state
        return not any(state.may_overlap(r, w) for r in effects.reads for w in self.effects.writes)

    def is_fixed(self, value: Affine) -> bool:
        """Whether the integer was settled before the loop."""
        return all(
            symbol in self._earlier
            or (symbol.kind in _COMPUTED and all(map(self.is_fixed, symbol.operands)))
            for symbol, _ in value.terms
        )

    def holds_frame(self, frame: Symbol) -> bool:
        """Whether windows onto `frame` are onto the same array on every iteration."""
        arrays = (self.state.refined(value) for value in self.state.variables.values())
        return any(isinstance(a, Array) and a.memory.frame is frame for a in arrays)

    @cached_property
    def _earlier(self) -> set[Symbol]:
        held = (self.state.refined(value) for value in self.state.variables.values())
        return {s for value in held for number in _numbers(value) for s in _determined(number)}

    # Values that are handed on

    @cached_property
    def carried(self) -> set[str]:
        """Variables that an iteration may read before it has assigned them."""
        exposed, _ = exposed_names(self.loop.body, bound_names(self.loop.target))
        return exposed & self.assigned

    @cached_property
    def read_afterwards(self) -> set[str]:
        """Variables whose value from the loop may be read outside it."""
        inside = set(self.nodes)
        return {
            node.id
            for node in (*walk(self.loop.target), *self.nodes)
            if isinstance(node, ast.Name)
            and isinstance(node.ctx, ast.Store)
            and not inside.issuperset(self.facts.flow.reads_of(node))
        }

    def may_read_earlier(self, name: str) -> bool:
        """Whether what the variable held before the loop may be read in it, or later."""
        facts, inside = self.facts, set(walk(self.loop))
        order = {node: position for position, node in enumerate(walk(facts.function))}
        looped = {node for around in facts.loops_around(self.loop) for node in walk(around)}
        return any(
            isinstance(node, ast.Name)
            and node.id == name
            and (order[node] > order[self.loop] or node in looped)
            and any(
                seen not in inside and (order[seen] < order[self.loop] or seen in looped)
                for seen in facts.flow.definitions_seen(node)
            )
            for node in order
        )

    def stores(self, name: str) -> list[ast.Name]:
        nodes = (n for n in (*walk(self.loop.target), *self.nodes) if isinstance(n, ast.Name))
        return [node for node in nodes if node.id == name and isinstance(node.ctx, ast.Store)]

    def sole_definition(self, name: str) -> ast.Assign | None:
        """The one statement, run on every iteration, that gives a private variable its value."""
        match [self.facts.statement_of(node) for node in self.stores(name)]:
            case [ast.Assign(targets=[_]) as only] if only in self.loop.body:
                return None if name in self.carried else only
        return None


def type_stored(facts: KernelFacts, store: ast.Name) -> DType | None:
    """That of the number which an assignment gives the variable."""
    value, update = facts.value(store), facts.parents[store]
    if not isinstance(value, Scalar):
        return None
    if not isinstance(update, ast.AugAssign):
        return value.dtype
    operand, sign = facts.value(update.value), OPERATORS.get(type(update.op))
    if not (sign and isinstance(operand, Scalar)):
        return None
    return dtypes.lifted(dtypes.scalar_result, sign, value.dtype, operand.dtype)


_COMPUTED = ("product", "quotient", "min", "max", "position", "slice-bound")


def _numbers(value: Value) -> Iterator[Affine]:
    match value:
        case Scalar(number=Affine() as number):
            yield number
        case Array() | ShapeOf():
            array = value if isinstance(value, Array) else value.array
            yield from array.shape
            for entry in array.memory.window:
                yield entry.index if isinstance(entry, Point) else entry.start
        case Items():
            yield from (number for item in value.values for number in _numbers(item))


def _determined(number: Affine) -> Iterator[Symbol]:
    for symbol, _ in number.terms:
        yield symbol
        yield from (inner for operand in symbol.operands for inner in _determined(operand))


def exposed_names(block: Sequence[ast.stmt], assigned: set[str]) -> tuple[set[str], set[str]]:
    """What the block may read before assigning it, and what it has surely assigned at its end."""
    exposed, assigned = set[str](), set(assigned)
    for statement in block:
        names = [node for node in own_nodes(statement) if isinstance(node, ast.Name)]
        exposed |= {node.id for node in names if isinstance(node.ctx, ast.Load)} - assigned
        match statement:
            case ast.Assign(targets=targets):
                assigned |= bound_names(*targets)
            case ast.AugAssign(target=ast.Name(id=name)):
                exposed |= {name} - assigned
            case ast.If(body=body, orelse=other):
                (first, one), (second, two) = (exposed_names(b, assigned) for b in (body, other))
                exposed, assigned = exposed | first | second, one & two
            case ast.For() | ast.While():
                own = bound_names(statement.target) if isinstance(statement, ast.For) else set()
                exposed |= exposed_names(statement.body, assigned | own)[0]
                exposed |= exposed_names(statement.orelse, assigned)[0]
    return exposed, assigned
