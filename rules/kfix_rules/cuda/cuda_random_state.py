from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.first_iteration import always_reaches
from kfix.facts.device.global_memory import is_global, may_be_global, may_synchronise
from kfix.facts.device.thread_end import may_end_thread, why_thread_may_end
from kfix.facts.domain.values import Array, Items, Value, integer_of
from kfix.facts.functions.cuda import DRAWS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.nest import Nest
from kfix.lowering.operands import shown
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import Edits, own_nodes, same_code, substitute, variant, walk
from kfix.transforms.loop_entry import entry_test

_FIELDS = ("s0", "s1")  # a whole record would be copied byte by byte


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    draw = next(_draws(facts, own_nodes(statement)), None)
    if draw is None or not may_be_global(facts.value(draw.args[0])):
        return
    refusal = None
    for loop in reversed(facts.loops_around(statement)):  # the outermost that will do
        nest = Nest(facts, loop)
        draws = [node for node in _draws(facts, walk(loop)) if same_code(node.args, draw.args)]
        is_steady = all(map(nest.is_invariant, draw.args)) and not loop.orelse
        if draws[0] is draw and is_steady and _has_other_arrays(nest, draw):
            try:
                _check(nest, draw, draws)
                yield _change(context, loop, draw, draws)
                return
            except Refusal as reason:
                refusal = reason
    if refusal:
        raise refusal


def _draws(facts: KernelFacts, nodes: Iterator[ast.AST]) -> Iterator[ast.Call]:
    for node in nodes:
        match node:
            case ast.Call(func=function, args=[ast.Name(), _], keywords=[]):
                if facts.library(function) in DRAWS:
                    yield node


def _has_other_arrays(nest: Nest, draw: ast.Call) -> bool:
    """With none in the loop, the compiler keeps the state in registers itself."""
    states = nest.facts.value(draw.args[0])
    others = (access.memory for access in nest.accesses)
    return any(is_global(m) and m != getattr(states, "memory", None) for m in others)


def _check(nest: Nest, draw: ast.Call, draws: list[ast.Call]) -> None:
    facts, (array, index) = nest.facts, draw.args
    states, inside = facts.value(array), set(nest.nodes)
    drawn_from = {each.args[0] for each in draws}
    if facts.program.contexts(facts.kernel).may_use_mlir:
        raise Refusal("it is not known to pay under numba-cuda-mlir")
    if not (isinstance(states, Array) and states.memory.owner):
        raise Refusal(f"{shown(array)} is not known to be one array")
    if not integer_of(facts.value(index)):
        raise Refusal(f"{shown(index)} is not known to be an integer")
    if may_end_thread(facts, nest.loop):
        ending = why_thread_may_end(facts, nest.loop)
        raise Refusal(f"the loop may end the thread before the state is stored: {ending.words}")
    if not nest.is_transparent:
        raise Refusal("the loop may end the thread before the state is stored")
    if any(may_synchronise(facts, part) for part in nest.parts):
        raise Refusal("the loop has a barrier, or a call that kfix cannot follow")
    if not (inside.issuperset(draws) and always_reaches(facts, nest.loop.body, draws)):
        raise Refusal("the state may be another thread's on the iterations that draw nothing")
    if any(_holds(facts.value(node), states) for node in set(walk(nest.loop)) - drawn_from):
        raise Refusal(f"the loop also uses {shown(array)} in another way")
    if any(access.memory != states.memory for access in nest.touching(states.memory)):
        raise Advice(
            f"`kfix tune` could keep the state in {shown(array)} in registers, "
            "given that the arrays do not overlap"
        )


def _holds(value: Value, states: Array) -> bool:
    """Under another name, or in a tuple, its accesses would pass for the draws' own."""
    if isinstance(value, Items):
        return any(_holds(item, states) for item in value.values)
    return isinstance(value, Array) and value.memory.owner is states.memory.owner


def _change(
    context: Context, loop: ast.For | ast.While, draw: ast.Call, draws: list[ast.Call]
) -> Change:
    (states, index), zero = draw.args, ast.Constant(0)
    name = context.names().fresh("state", "own_state")

    def local_draw(node: ast.AST) -> ast.AST | None:
        return variant(node, args=[build.name(name), zero]) if node in draws else None

    def copy(target: ast.expr, source: ast.expr) -> Iterator[ast.stmt]:
        for field in map(ast.Constant, _FIELDS):
            stored = variant(build.subscript(target, [field]), ctx=ast.Store())
            yield build.assign(stored, build.subscript(source, [field]))

    own, kept = build.subscript(build.name(name), [zero]), build.subscript(states, [index])
    dtype = ast.Attribute(states, "dtype", ast.Load())
    made = build.call(context.library("numba.cuda.local.array"), ast.Constant(1), dtype)
    body = [substitute(statement, local_draw) for statement in loop.body]
    new = [build.assign(name, made), *copy(own, kept), variant(loop, body=body), *copy(kept, own)]
    test = entry_test(context, loop)
    edits: Edits = {loop: [ast.If(test, new, [])] if test else new}
    return Change(f"keep the state in {shown(states)} in registers", edits, moves_loads=True)


RULE = Rule(
    name="cuda-random-state",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, keep a thread's xoroshiro state in registers while a loop draws from it.",
    why="""
        In a loop that uses other arrays too, every draw stores 16 bytes of state to global memory,
        and no other load may move past that store. A local array of one state lives in registers.
    """,
    safety="""
        The loop must draw from one state on its first iteration, and hold no barrier or `return`.
        Nothing else in it may touch the states, which takes a precondition, with `_overlap`, on
        the other arrays. The same numbers are drawn, and the state is stored
        when the loop ends.
    """,
    before="""
        @cuda.jit
        def walk(states, steps, out):
            if steps.ndim != 1 or _overlap(states, steps):
                print("walk needs 1-D steps, apart from states")
                return
            i = cuda.grid(1)
            x = 0.0
            for k in range(20):
                x += steps[k] * cuda.random.xoroshiro128p_uniform_float64(states, i)
            out[i] = x
    """,
    after="""
        @cuda.jit
        def walk(states, steps, out):
            if steps.ndim != 1 or _overlap(states, steps):
                print("walk needs 1-D steps, apart from states")
                return
            i = cuda.grid(1)
            x = 0.0
            state = cuda.local.array(1, states.dtype)
            state[0]["s0"] = states[i]["s0"]
            state[0]["s1"] = states[i]["s1"]
            for k in range(20):
                x += steps[k] * cuda.random.xoroshiro128p_uniform_float64(state, 0)
            states[i]["s0"] = state[0]["s0"]
            states[i]["s1"] = state[0]["s1"]
            out[i] = x
    """,
)
