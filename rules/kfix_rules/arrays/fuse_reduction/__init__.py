from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Unknown
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import certain_expressions, combined_effects, evaluated_before
from kfix.lowering.index_maps import called
from kfix.lowering.reader import Reader, shown
from kfix.lowering.reductions import EXACT, REORDERING, Reduction
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import names_in, origin, substitute_own
from kfix_rules.arrays.fuse_reduction.masked import MaskedReduction, is_masked_vector


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    for node in certain_expressions(statement) if context.facts.may_call(statement) else ():
        name, operands = _reduction(context, node)
        if name:
            try:
                yield _fused(context, statement, node, name, operands)
            except Refusal as refusal:
                yield refusal


def _reduction(context: Context, node: ast.expr) -> tuple[str, list[ast.expr]]:
    """Reducing an array that exists is as fast as a loop, but for BLAS's cost of a call."""
    facts = context.facts
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        name, operands = "dot", [node.left, node.right]
    elif isinstance(node, ast.Call) and not node.keywords:
        name, operands = called(facts, node)
        name = {"amin": "min", "amax": "max"}.get(name, name)
    else:
        return "", []
    if len(operands) != 1 + (name == "dot") or isinstance(facts.value(node), Array):
        return "", []
    if name in REORDERING:
        return (
            name if context.may_reorder and facts.is_hot(facts.statement_of(node)) else ""
        ), operands
    if name in ("any", "all") and not facts.is_hot(facts.statement_of(node)):
        return "", []  # a check of the arguments, most likely
    return (name if name in EXACT and _is_computed(facts, operands[0]) else ""), operands


def _is_computed(facts: KernelFacts, operand: ast.expr) -> bool:
    value = facts.value(operand)
    is_arithmetic = isinstance(value, Unknown) and bool(value.operands)
    return is_arithmetic or (isinstance(value, Array) and facts.effects(operand).allocations > 0)


def _fused(
    context: Context, statement: ast.stmt, node: ast.expr, name: str, operands: list[ast.expr]
) -> Change:
    facts = context.facts
    if facts.may_be_parallel and (
        name not in ("sum", *REORDERING) or facts.is_spread_over_threads(statement)
    ):
        raise Refusal(f"`parallel=True` has its own `{name}`")
    reader = Reader(context, statement)
    first = operands[0]
    if name in EXACT and isinstance(first, ast.Subscript) and is_masked_vector(facts, first):
        reduction: Reduction = MaskedReduction(reader, name, first)
    else:
        reduction = Reduction(reader, name, operands)
    if name in EXACT and reduction.has_no_arithmetic:
        raise Refusal(
            f"{shown(operands[0])} is made by a function that kfix cannot write element by element"
        )
    variable = _plain_target(facts, statement, node)
    reduced = reduction.lowered(variable)
    if reduced.ahead and not combined_effects(facts, evaluated_before(facts, node)).commutes_with(
        facts.effects(node)
    ):
        raise Refusal("its loop would run before something that the statement does first")
    rest = [substitute_own(statement, lambda part: reduced.value if part is node else None)]
    if variable and getattr(reduced.value, "id", None) == variable:
        rest = []
    message = f"compute `{name.removeprefix('linalg.')}` element by element"
    return Change(
        message, {statement: reduced.ahead + rest}, subject=origin(node), risk=reader.writer.risk
    )


def _plain_target(facts: KernelFacts, statement: ast.stmt, node: ast.expr) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name) as target], value=value) if value is node:
            web = facts.flow.web(target)
            is_alone = web.definitions == [target] and not web.includes_parameter
            return (
                name
                if is_alone and name not in names_in(node) and facts.is_plain_local(name)
                else None
            )
    return None


RULE = Rule(
    name="fuse-reduction",
    target=Target.CPU,
    propose=propose,
    summary="Reduce an array expression without making the array.",
    why="""
        `np.sum((a - b) ** 2)` allocates and fills an array in order to add it up. This covers
        `sum`, `mean`, `prod`, `min`, `max`, `argmin`, `argmax`, `any`, `all` and `count_nonzero`.
        An operand such as `x[x > 0]` becomes a test in the loop.
        Where rounding is allowed it also covers `dot`, `@` and `norm` of short vectors, for which
        the call to BLAS costs more than the arithmetic.
    """,
    safety="""
        The loop keeps Numba's order, accumulator type, NaN handling and exception for an empty
        array. A float array of several axes must be known not to be in Fortran order. Under
        `parallel=True`, only sums and products inside `prange` are changed.
    """,
    before="""
        @njit("float64(float64[:, ::1])")
        def length(path):
            walked = 0.0
            for i in range(1, path.shape[0]):
                walked += np.sqrt(np.sum((path[i] - path[i - 1]) ** 2))
            return walked
    """,
    after="""
        @njit("float64(float64[:, ::1])")
        def length(path):
            walked = 0.0
            for i in range(1, path.shape[0]):
                total = 0.0
                for k in range(path.shape[1]):
                    total += (path[i, k] - path[i - 1, k]) ** 2
                walked += np.sqrt(total)
            return walked
    """,
)
