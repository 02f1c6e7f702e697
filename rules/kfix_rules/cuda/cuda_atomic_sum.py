from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.global_memory import blind_sum
from kfix.facts.device.thread_end import may_end_thread, why_thread_may_end
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Access
from kfix.facts.loops.motion import may_be_left_untyped
from kfix.facts.loops.nest import Nest
from kfix.facts.uses.order import combined_effects
from kfix.lowering.operands import shown
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.names import describe
from kfix.syntax.tree import in_place_of, variant
from kfix.transforms.sites import cast


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if (call := blind_sum(facts, statement)) is None:
        return
    if isinstance(facts.block_of(statement)[-1], (ast.Break, ast.Return)):
        return  # it runs once
    array, index, amount = call.args
    enclosing = (Nest(facts, loop) for loop in facts.loops_around(statement) if not loop.orelse)
    nests = [nest for nest in enclosing if nest.is_invariant(array) and nest.is_invariant(index)]
    target, term = facts.value(array), facts.value(amount)
    if not nests or not (isinstance(target, Array) and isinstance(term, Scalar)):
        return
    if not (target.dtype.options & dtypes.INTEGERS and term.dtype.options & dtypes.WHOLE):
        return  # a float sum would round differently
    reasons = {nest.loop: _obstacle(nest, statement, target) for nest in nests}
    loop = next((loop for loop in reversed(reasons) if reasons[loop] is None), None)
    if loop is None:
        raise reasons[nests[0].loop] or AssertionError
    if not (target.dtype.within(dtypes.INTEGERS) and term.dtype.within(dtypes.WHOLE)):
        raise Refusal(f"{shown(array)} and {shown(amount)} are not known to hold integers")
    preferred = (describe(build.subscript(array, [index])), "subtotal")
    name = context.names().fresh(*filter(None, preferred))
    if "uint64" in term.dtype.options or term.from_numpy:  # uncompiled, a narrow sum would wrap
        amount = cast(context, "int64", amount)
    add = in_place_of(statement, ast.AugAssign(build.stored(name), ast.Add(), amount))
    flush = ast.Expr(variant(call, args=[array, index, build.name(name)]))
    is_due = ast.Compare(build.name(name), [ast.NotEq()], [ast.Constant(0)])
    around = [build.assign(name, ast.Constant(0)), loop, ast.If(is_due, [flush], [])]
    message = f"sum per thread, and add to {shown(array)} once"
    yield Change(message, {statement: [add], loop: around}, moves_loads=True)


def _obstacle(nest: Nest, own: ast.stmt, target: Array) -> Refusal | None:
    facts = nest.facts
    if may_end_thread(nest.facts, nest.loop):
        ending = why_thread_may_end(facts, nest.loop)
        if ending.needs_dtypes and (target.dtype.within(dtypes.INTEGERS) or _counts(facts, own)):
            return Advice(f"given the dtypes, `kfix tune` could sum per thread; {ending.words}")
        return Refusal(f"the loop may end the thread before the sum is added: {ending.words}")
    if may_be_left_untyped(facts, own, nest.loop):
        return Refusal("Numba may skip the atomic for some types")
    for part in nest.parts:
        if call := blind_sum(facts, part.code):
            if combined_effects(facts, call.args).ordered:
                return Refusal("an atomic's argument has effects of its own")
        elif part.effects.ordered:
            return Refusal("the loop has a barrier, or a call that may wait for other threads")
    first = next(part.code for part in nest.parts if blind_sum(facts, part.code))
    shared = [a.memory for a in nest.touching(target.memory) if not _commutes(facts, a, target)]
    if any(memory.owner is target.memory.owner for memory in shared):
        return Refusal("the loop also reads or writes the array that it adds to")
    if shared and own is first and (target.dtype.within(dtypes.INTEGERS) or _counts(facts, own)):
        return Advice(
            "every turn adds to one element atomically; `kfix tune` could sum per thread first, "
            "given separate integer arrays"
        )
    return Refusal("the arrays are not known to be separate") if shared else None


def _commutes(facts: KernelFacts, access: Access, target: Array) -> bool:
    """Sums into the very same array do."""
    if (call := blind_sum(facts, access.code)) is None:
        return False
    operands = combined_effects(facts, call.args)
    is_same = access.memory == target.memory and target.memory.frame is not None
    return is_same and access.memory not in operands.reads | operands.writes


def _counts(facts: KernelFacts, statement: ast.stmt) -> bool:
    call = blind_sum(facts, statement)
    return call is not None and type(getattr(facts.value(call.args[2]), "constant", None)) is int


RULE = Rule(
    name="cuda-atomic-sum",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, sum integers per thread, and add the sum with one atomic.",
    why="""
        Atomics on one element take their iterations across the whole GPU. Integer sums wrap alike
        in any order, so each thread can add its share once.
    """,
    safety="""
        The array and the amount must be integers, the element the same on every iteration, and the
        atomic's result unused. Nothing else in the loop may touch the array, which for arguments
        takes a precondition that they do not overlap; nor may it hold a barrier or a `return`.
    """,
    before="""
        @cuda.jit("void(i8, i4[::1])")
        def count_steps(limit, steps):
            n = cuda.grid(1) + 1
            while 1 < n < limit:
                n = 3 * n + 1 if n & 1 else n >> 1
                cuda.atomic.add(steps, 0, 1)
    """,
    after="""
        @cuda.jit("void(i8, i4[::1])")
        def count_steps(limit, steps):
            n = cuda.grid(1) + 1
            steps_0 = 0
            while 1 < n < limit:
                n = 3 * n + 1 if n & 1 else n >> 1
                steps_0 += 1
            if steps_0 != 0:
                cuda.atomic.add(steps, 0, steps_0)
    """,
)
