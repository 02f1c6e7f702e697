"""Follows each float product of a CUDA kernel to its sums, through device functions too."""

from __future__ import annotations

import ast
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from kfix.discover.kernels import Kernel
from kfix.facts.contraction.expressions import ITERATION, Element, ExpressionTracer, State
from kfix.facts.contraction.flow import CURRENT, PREVIOUS, Doubt, Flow, Leaf, Loop, Product, either
from kfix.facts.contraction.ledger import Meeting
from kfix.facts.contraction.ranks import FROM_LAST_TURN, Ranking
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import (
    LOOPS,
    SCOPES,
    blocks,
    bound_names,
    children,
    index_items,
    names_in,
    own_nodes,
    walk,
)

_SHORT_TURNS, _SHORT_NODES = 8, 250  # within both, every form of a loop is unrolled away
_EXACT_ROUNDS = 3  # after these, what a variable may come from only grows, so that it settles
_COUNTER = "counter"


@dataclass
class _Exits:
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


class ProductTracer(ExpressionTracer):
    """Time ticks once a statement, and stands still inside a loop."""

    def __init__(self, root: KernelFacts, facts_of: Callable[[Kernel], KernelFacts]) -> None:
        super().__init__(root, facts_of)
        self.times: dict[ast.stmt, set[int]] = defaultdict(set)
        self._exits: list[_Exits] = []
        self._handed_on: dict[Loop, State] = {}  # so that a nest takes no exponential time

    def run(self, has_unseen_callers: bool) -> list[Meeting]:
        """An unseen caller may pass products, and may add to the result."""
        facts, function = self._frame.facts, self._frame.facts.function
        plain = facts.program.twins.given_no_product.get(facts.kernel, ())
        for argument in (*function.args.posonlyargs, *function.args.args):
            is_unseen = has_unseen_callers and argument.arg not in plain
            flow = Flow(is_open=not is_unseen, arrays=frozenset({argument.arg}))
            flow = replace(flow, leaves=frozenset({Leaf(argument.arg)}))
            if is_unseen:
                passed = Product(ast.Name(argument.arg), 0, None, ())
                flow = replace(flow, products=frozenset({passed}))
            self._state[(), argument.arg] = flow
        result = self._body(function)
        if has_unseen_callers:
            self._ledger.add(function, result)
        return [
            meeting for meeting in self._ledger.meetings() if meeting.sum not in self._integer_sums
        ]

    # Statements. Each returns whether the code after it can be reached.

    def _run(self, block: Sequence[ast.stmt]) -> bool:
        return all(map(self._statement, block))

    def _statement(self, statement: ast.stmt) -> bool:
        self._ledger.time += not self._exits
        self.times[statement].add(self._ledger.time)
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=items)) if len(
                targets
            ) == len(items):
                for target, flow in zip(targets, list(map(self._value, items)), strict=True):
                    self._assign(target, flow)
            case ast.Assign(targets=targets, value=value):
                flow = self._value(value)
                for target in targets:
                    self._assign(target, flow)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target=target, op=op, value=value):
                self._assign(target, self._operation(statement, target, op, value))
            case ast.If():
                return self._if(statement)
            case ast.For() | ast.While():
                self._loop(statement)
            case ast.Return(value=value):
                flow = self._value(value) if value else Flow()
                self._frame.returns.append((flow, self._state))
                return False
            case ast.Break() | ast.Continue():
                exits = self._exits[-1]
                found = exits.breaks if isinstance(statement, ast.Break) else exits.continues
                found.append(self._state)
                return False
            case ast.Raise():
                return False
            case ast.Expr(value=value) | ast.Assert(test=value):
                self._value(value)
            case _ if not isinstance(statement, SCOPES) and children(statement):
                if any(isinstance(node, (ast.BinOp, ast.AugAssign)) for node in walk(statement)):
                    self._ledger.note(self._ledger.new_product(statement), statement, Doubt.UNSEEN)
        return True

    def _if(self, statement: ast.If) -> bool:
        """A product that only one branch needs is moved into it, so entering one ends no block."""
        self._value(statement.test, is_test=True)
        state, block, branch = self._state, self._ledger.block, self._ledger.branch
        ends = []
        for number, body in enumerate(blocks(statement)):
            self._state, self._ledger.block = dict(state), block
            self._ledger.branch = self._place(statement), number
            self._ranking.start_block()
            if self._run(body):
                ends.append((self._state, self._ledger.block, self._ledger.branch))
        if len(ends) == 1:
            self._state, self._ledger.block, self._ledger.branch = ends[0]
        elif ends:
            self._state, self._ledger.branch = _joined([end[0] for end in ends]), branch
            self._end_block(statement)
        return bool(ends)

    def _loop(self, statement: ast.For | ast.While) -> None:
        head = statement.iter if isinstance(statement, ast.For) else statement.test
        bounds = self._value(head, is_test=True)
        self._exits.append(_Exits())
        if (iterations := self._short_turns(statement)) is not None:
            for number in range(min(iterations, 2)):
                iteration = Leaf((ITERATION, self._place(statement), number))
                self._turn(statement, replace(bounds, leaves=bounds.leaves | {iteration}))
        else:
            counted = self._frame.facts.iterations(statement)
            is_fixed = counted is not None and counted.count is not None
            is_open = bounds.is_open and not is_fixed
            loop = Loop(self._place(statement), is_open, self._stride(statement))
            self._long_loop(statement, loop, bounds)
        self._exits.pop()
        before = dict(self._state)
        if statement.orelse:
            self._run(statement.orelse)
            self._state = _joined([before, self._state])

    def _stride(self, loop: ast.For | ast.While) -> frozenset[str] | None:
        steps: list[ast.expr] = []
        match loop:
            case ast.For(iter=ast.Call(args=[_, _, step])):
                steps = [step]
            case ast.While(test=ast.Compare(left=ast.Name(id=counter))):
                for advance in (s for s in loop.body if counter in bound_names(s)):
                    sums = (n for n in walk(advance) if isinstance(n, (ast.BinOp, ast.AugAssign)))
                    steps += (n.right if isinstance(n, ast.BinOp) else n.value for n in sums)
        is_open = len(steps) == 1 and self._value(steps[0]).is_open
        return frozenset(names_in(*steps)) if is_open else None

    def _short_turns(self, loop: ast.stmt) -> int | None:
        def size(statement: ast.stmt) -> float:
            own = sum(1 for _ in own_nodes(statement))
            inner = sum(size(each) for block in blocks(statement) for each in block)
            if not isinstance(statement, LOOPS):
                return own + inner
            iterations = self._frame.facts.iterations(statement)
            count = iterations.count if iterations else None
            return math.inf if count is None or count > _SHORT_TURNS else max(count, 1) * inner

        kinds = (ast.Break, ast.Continue, ast.Return)
        iterations = self._frame.facts.iterations(loop)
        if any(any(exits_in(blocks(loop)[0], kind)) for kind in kinds) or not iterations:
            return None
        return iterations.count if size(loop) <= _SHORT_NODES else None

    def _turn(self, statement: ast.For | ast.While, item: Flow) -> bool:
        if isinstance(statement, ast.For):
            self._assign(statement.target, item)
        else:
            self._value(statement.test, is_test=True)
        return self._run(statement.body)

    def _long_loop(self, statement: ast.For | ast.While, loop: Loop, bounds: Flow) -> None:
        ledger, before, assigned_outside = self._ledger, self._state, self._assigned
        branch, exits, ranking = ledger.branch, self._exits[-1], self._ranking
        ledger.loops, self._assigned = (*ledger.loops, loop), set()
        counter = frozenset({Leaf(_COUNTER, CURRENT)})
        item = replace(bounds, varies=bounds.varies | {loop}, rank=FROM_LAST_TURN, leaves=counter)
        head = {key: flow.entering_loop(key) for key, flow in before.items()}
        is_known = loop in self._handed_on
        handed_on = self._handed_on.setdefault(loop, {})
        for key, last in handed_on.items():
            head[key] = _carried(key, head.get(key, Flow()), last, loop, 0)
        for rounds in itertools.count(int(is_known)):
            # The first round does not know yet what the loop changes, so its entries are dropped.
            self._ledger = ledger if rounds else ledger.blank()
            self._state, self._ledger.block, self._ledger.branch = dict(head), loop, loop
            self._ranking = Ranking()
            exits.continues.clear()
            falls_through = self._turn(statement, item)
            ends = [*exits.continues, *[self._state] * falls_through]
            earlier, head = head, dict(head)
            for key in self._assigned:
                last = handed_on[key] = either(state[key] for state in ends if key in state)
                head[key] = _carried(key, earlier.get(key, Flow()), last, loop, rounds)
            if rounds and head == earlier:
                break
        self._state = {}
        for key, flow in _joined([head, *exits.breaks]).items():
            if key not in self._assigned and key in before:
                self._state[key] = before[key]
            elif not (loop.is_open and isinstance(key, Element) and loop in key.moves_in):
                self._state[key] = replace(flow, leaves=frozenset({Leaf((loop, key))}))
        ledger.loops, ledger.branch = ledger.loops[:-1], branch
        self._assigned, self._ranking = self._assigned | assigned_outside, ranking
        self._end_block(statement)

    def _assign(self, target: ast.expr, flow: Flow) -> None:
        keys: list[Hashable] = []
        if isinstance(target, ast.Name):
            keys = [(self._frame.calls, target.id)]
            self._ranking.assign(target.id)
            if keys[0] in flow.carriers and flow.rank.is_from_this_turn:  # a recurrence
                flow = replace(flow, leaves=frozenset({Leaf(keys[0], CURRENT)}))
        elif isinstance(target, (ast.Subscript, ast.Attribute)):
            keys, flow = [*self._elements(target)[0]], Flow(flow.products, flow.varies)
            self._ranking.store()
            items = index_items(target) if isinstance(target, ast.Subscript) else []
            if any(isinstance(item, ast.Slice) for item in items):
                self._end_block(target)
        else:
            for part in children(target):
                if isinstance(part, ast.expr):
                    self._assign(part, flow)
        self._state.update(dict.fromkeys(keys, flow))
        self._assigned.update(keys)

    def _body(self, function: ast.FunctionDef) -> Flow:
        returns, branch = self._frame.returns, self._ledger.branch
        if self._run(function.body):
            returns.append((Flow(), self._state))
        if returns:
            self._state = _joined([state for _, state in returns])
        if returns[1:]:
            self._end_block(function)
        self._ledger.branch = branch
        return either(flow for flow, _ in returns)


def _carried(key: Hashable, earlier: Flow, last: Flow, loop: Loop, rounds: int) -> Flow:
    """A value at the head of a loop that assigns it. `last` is that at the end of an iteration."""
    flow = either([earlier, last]).doubted(Doubt.CARRIED)
    leaves = frozenset(Leaf(kind, version and PREVIOUS) for kind, version in last.leaves)
    return replace(
        flow,
        varies=flow.varies | {loop},
        is_open=flow.is_open or loop.is_open,
        rank=FROM_LAST_TURN,
        leaves=leaves if rounds < _EXACT_ROUNDS else leaves | earlier.leaves,
        carriers=frozenset({key}),
    )


def _joined(states: Sequence[State]) -> State:
    joined = dict(states[0])
    for state in states[1:]:
        for key, flow in state.items():
            if joined.setdefault(key, flow) is not flow:
                joined[key] = either([joined[key], flow])
    return joined
