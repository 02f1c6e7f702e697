from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.interference import is_invariant, may_end_thread
from kfix.facts.values import Array
from kfix.lowering.reader import shown
from kfix.lowering.register import Register
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax.tree import index_items, names_in, same_code, walk

_UNROLLED_ANYWAY = 8


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not isinstance(statement, ast.For) or statement.orelse:
        return
    for element in _updated_elements(statement):
        turns = facts.turns(statement)
        if turns is None or (turns.count is not None and turns.count <= _UNROLLED_ANYWAY):
            return
        if isinstance(facts.value(element), Array):
            continue
        if not is_invariant(facts, statement, element.value, *index_items(element)):
            continue
        if may_end_thread(facts, statement):
            raise Refusal("the loop may end the thread before the element is stored")
        try:
            register = Register(context, statement, element)
            yield Change(f"keep {shown(element)} in a register", register.edits())
        except Refusal as refusal:
            hint = f"`kfix tune` could keep {shown(element)} in a register"
            yield Advice(f"{hint}; here {refusal.reason}") if refusal.needs else refusal


def _updated_elements(loop: ast.For) -> Iterator[ast.Subscript]:
    """`x[i] += ...` or `x[i] = ... x[i] ...`, anywhere in the loop."""
    found: list[ast.Subscript] = []
    for node in (node for statement in loop.body for node in walk(statement)):
        match node:
            case ast.AugAssign(target=ast.Subscript(value=ast.Name()) as target):
                pass
            case ast.Assign(targets=[ast.Subscript(value=ast.Name()) as target], value=value):
                if not any(same_code(part, target) for part in walk(value)):
                    continue
            case _:
                continue
        is_new = not any(same_code(target, other) for other in found)
        if is_new and not names_in(target) & names_in(loop.target):
            found.append(target)
            yield target


RULE = Rule(
    name="cuda-register-sum",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, keep `out[i] +=` in a register while the loop runs.",
    why="""
        The compiler must assume that `out` overlaps the other arrays, so it loads and stores the
        element on every turn, and cannot move the other loads past that store.
    """,
    safety="""
        Nothing else in the loop may touch the element, which for arguments takes a precondition
        that they do not overlap; nor may it hold a barrier, an atomic or a `return`. The variable
        is rounded to the element's dtype on every turn. The element is stored only if the original
        would have stored it, since another thread may own it otherwise.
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
            k_next = np.uint32(0)
            while k_next < 100:
                k = np.int64(k_next)
                k_next = np.uint32(k_next + 1)
                out_i += math.sqrt(i + k)
            out[i] = out_i
    """,
)
