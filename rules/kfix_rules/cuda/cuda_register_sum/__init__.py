from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.global_memory import may_be_global
from kfix.facts.domain.values import Array
from kfix.facts.loops.nest import Nest
from kfix.lowering.operands import shown
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax.tree import index_items, same_code, walk, walk_statements
from kfix_rules.cuda.cuda_register_sum.register import NotObserved, Register


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, element = context.facts, _updated_element(statement)
    if element is None or isinstance(facts.value(element), Array):
        return
    if not may_be_global(facts.value(element.value)):
        return  # the compiler knows what a local or shared array overlaps
    refusals = []
    for loop in reversed(facts.loops_around(statement)):  # the outermost that will do
        nest = Nest(facts, loop)
        if all(map(nest.is_invariant, (element.value, *index_items(element)))) and not loop.orelse:
            try:
                edits = Register(context, nest, element).edits()
            except Refusal as refusal:
                refusals.append(refusal)
            else:
                yield Change(f"keep {shown(element)} in a register", edits, moves_loads=True)
                return
    if refusals and isinstance(refusals[-1], NotObserved):
        updates = filter(_updated_element, walk_statements(facts.loops_around(statement)[:1]))
        if next(updates) is statement:  # one hint serves the loop
            raise Advice(
                f"`kfix tune` could keep {shown(element)} in a register, "
                "given the arrays' types and that they do not overlap"
            )
    if refusals:
        raise refusals[-1]


def _updated_element(statement: ast.stmt) -> ast.Subscript | None:
    """`x[i] += ...`, or `x[i] = ... x[i] ...`."""
    match statement:
        case ast.AugAssign(target=ast.Subscript(value=ast.Name()) as target):
            return target
        case ast.Assign(targets=[ast.Subscript(value=ast.Name()) as target], value=value):
            return target if any(same_code(part, target) for part in walk(value)) else None
    return None


RULE = Rule(
    name="cuda-register-sum",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, keep `out[i] +=` in a register while the loop runs.",
    why="""
        The compiler must assume that `out` overlaps the other arrays, so it loads and stores the
        element on every iteration, and cannot move the other loads past that store.
    """,
    safety="""
        Nothing else in the loop may touch the element, which for arguments takes a precondition
        that they do not overlap; nor may it hold a barrier, an atomic or a `return`. The variable
        is rounded to the element's dtype on every iteration. The element is stored only if the
        original would have stored it, since another thread may own it otherwise. A product that the
        compiler could then take out of the loop, as in `out[i] += m[i] * v[i]`, needs `--allow
        rounding`.
    """,
    before="""
        @cuda.jit("void(f8[::1])")
        def root_sums(out):
            i = cuda.grid(1)
            out[i] = 0.0
            for k in range(100):
                out[i] += math.sqrt(i + k)
    """,
    after="""
        @cuda.jit("void(f8[::1])")
        def root_sums(out):
            i = cuda.grid(1)
            out_i = 0.0
            for k in range(100):
                out_i += math.sqrt(i + k)
            out[i] = out_i
    """,
)
