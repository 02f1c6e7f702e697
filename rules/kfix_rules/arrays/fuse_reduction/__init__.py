from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar, Unknown
from kfix.facts.functions.forms import DOT, Form, Reduce
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import certain_expressions, combined_effects, evaluated_before
from kfix.lowering.index_maps import is_masked_vector
from kfix.lowering.operands import shown
from kfix.lowering.reader import Reader
from kfix.lowering.reductions import Reduction
from kfix.lowering.tuples import tuple_length
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import names_in, origin, substitute_own
from kfix_rules.arrays.fuse_reduction.masked import MaskedReduction


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    for node in certain_expressions(statement) if context.facts.may_call(statement) else ():
        if found := _reduction(context, node):
            try:
                yield _fused(context, statement, node, *found)
            except Refusal as refusal:
                yield refusal


def _reduction(context: Context, node: ast.expr) -> tuple[Reduce, list[ast.expr]] | None:
    """Reducing an array that exists is as fast as a loop, but for BLAS's cost of a call."""
    facts = context.facts
    form: Form | None
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        form, operands = DOT, [node.left, node.right]
    elif isinstance(node, ast.Call) and not node.keywords:
        call = facts.library_call(node)
        form, operands = call.function.form, list(call.arguments)
    else:
        return None
    if not isinstance(form, Reduce) or len(operands) != form.operands:
        return None
    if isinstance(facts.value(node), Array):
        return None
    is_hot = facts.is_hot(facts.statement_of(node))
    if form.by_blas:
        return (form, operands) if context.may_reorder and is_hot else None
    if form.is_logical and not is_hot:
        return None  # a check of the arguments, most likely
    return (form, operands) if _is_computed(facts, operands[0]) else None


def _is_computed(facts: KernelFacts, operand: ast.expr) -> bool:
    value = facts.value(operand)
    is_arithmetic = isinstance(value, Unknown) and bool(value.operands)
    is_made = isinstance(value, Array) and facts.effects(operand).allocations > 0
    return is_arithmetic or is_made or _may_be_tuple(facts, operand)


def _may_be_tuple(facts: KernelFacts, operand: ast.expr) -> bool:
    """A twin that only subscripts a short vector can be given a tuple for it."""
    is_short = bool(facts.kernel.twin_of and tuple_length(facts.value(operand)))
    return is_short and isinstance(operand, (ast.Name, ast.Subscript))


def _fused(
    context: Context, statement: ast.stmt, node: ast.expr, form: Reduce, operands: list[ast.expr]
) -> Change:
    facts = context.facts
    if facts.may_be_parallel and (
        not (form.is_plain_sum or form.by_blas) or facts.is_spread_over_threads(statement)
    ):
        raise Refusal(f"`parallel=True` has its own `{form.label}`")
    reader = Reader(context, statement)
    first = operands[0]
    if not form.by_blas and isinstance(first, ast.Subscript) and is_masked_vector(facts, first):
        reduction: Reduction = MaskedReduction(reader, form, first)
    else:
        reduction = Reduction(reader, form, operands)
    if not (form.by_blas or _may_be_tuple(facts, first)) and reduction.has_no_arithmetic:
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
    message = f"compute `{form.label.removeprefix('linalg.')}` element by element"
    return Change(
        message, {statement: reduced.ahead + rest}, subject=origin(node), risk=reader.writer.risk
    )


def _plain_target(facts: KernelFacts, statement: ast.stmt, node: ast.expr) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name) as target], value=value) if value is node:
            web = facts.flow.web(target)
            is_alone = web.definitions == [target] and not web.includes_parameter
            # A length or a view may be written in terms of what the variable holds now.
            held = facts.state(statement).variables.get(name)
            is_free = held is None or (isinstance(held, Scalar) and held.integer is None)
            if is_alone and is_free and name not in names_in(node) and facts.is_plain_local(name):
                return name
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
