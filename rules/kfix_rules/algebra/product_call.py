from __future__ import annotations

import ast
from collections.abc import Iterator
from textwrap import indent

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array
from kfix.facts.functions import placeholders
from kfix.facts.functions.generated import MATMUL
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.buffers import empty_like
from kfix.lowering.products import PRODUCT_RISK, factors_of
from kfix.lowering.space import is_short
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.names import NamePool, describe_product
from kfix.syntax.tree import in_place_of, names_in, origin, substitute, substitute_own, variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (context.may_reorder and facts.is_hot(statement) and context.can_call(MATMUL)):
        return
    if facts.may_be_parallel:
        return
    # The outermost goes first, so that an inner product can fill the variable that it is given.
    for node in reversed(list(certain_expressions(statement))):
        factors, product = _factors(facts, node), facts.value(node)
        if factors and isinstance(product, Array) and not facts.effects(node).writes:
            buffer = can_go_first(facts, node) and empty_like(
                context, facts.state(statement), product
            )
            if buffer:
                steps = _steps(context, statement, node, factors, buffer)
                yield Change(
                    f"compute the product with `{MATMUL.name}`",
                    {statement: steps},
                    brought_in=steps,
                    subject=origin(node),
                    risk=PRODUCT_RISK,
                )


def _factors(facts: KernelFacts, node: ast.expr) -> list[ast.expr]:
    """A small matrix, and a small matrix or vector that fits it; otherwise none."""
    factors = factors_of(facts, node)
    match list(map(facts.value, factors)):
        case [Array(rank=2) as a, Array(rank=1 | 2) as b] if a.shape[1] == b.shape[0]:
            is_small = all(is_short([length]) for length in (*a.shape, *b.shape))
            return factors if is_small and a.dtype.within(dtypes.FLOATS) else []
    return []


def _steps(
    context: Context, statement: ast.stmt, node: ast.expr, factors: list[ast.expr], buffer: ast.expr
) -> list[ast.stmt]:
    facts, names = context.facts, context.names()
    setup, arguments = _named(facts, factors, names)

    def filled(name: str) -> list[ast.stmt]:
        call = build.call(build.name(MATMUL.name), *arguments, build.name(name))
        return [*setup, build.assign(name, buffer), ast.Expr(call)]

    target, value = _fitting_target(facts, statement, node), getattr(statement, "value", None)
    if target and value is node and target in names_in(*arguments):
        staged = names.fresh(f"{target}_next")
        copy = build.call(ast.Attribute(build.name(staged), "copy", ast.Load()))
        return [*filled(staged), variant(statement, value=copy)]
    if target and value is node:
        *ahead, call = filled(target)
        return [*ahead, in_place_of(statement, call)]
    if target and isinstance(value, ast.BinOp) and node in (value.left, value.right):
        assert isinstance(statement, ast.Assign)
        other = value.right if node is value.left else value.left
        if target not in names_in(other, *arguments) and not isinstance(value.op, ast.MatMult):
            return [*filled(target), _in_place(facts, statement, node, target)]
    name = names.fresh(*describe_product(node))
    rest = substitute_own(statement, lambda part: build.name(name) if part is node else None)
    return [*filled(name), rest]


def _named(
    facts: KernelFacts, factors: list[ast.expr], names: NamePool
) -> tuple[list[ast.stmt], list[ast.expr]]:
    """A factor that is computed gets a variable, which other rules can turn into a buffer."""
    setup: list[ast.stmt] = []
    arguments = []
    for factor in factors:
        if facts.effects(factor).allocations or facts.effects(factor).is_observable:
            name = names.fresh(*describe_product(factor))
            setup.append(build.assign(name, factor))
            factor = build.name(name)
        arguments.append(factor)
    return setup, arguments


def _fitting_target(facts: KernelFacts, statement: ast.stmt, node: ast.expr) -> str | None:
    """The variable that is assigned, if its array has the type of the product."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if facts.is_plain_local(name):
            whole, product = facts.value(value), facts.value(node)
            if isinstance(whole, Array) and isinstance(product, Array) and whole.is_row_major:
                is_alike = whole.shape == product.shape and whole.dtype.is_same(product.dtype)
                return name if is_alike and whole.rank else None
    return None


def _in_place(facts: KernelFacts, statement: ast.Assign, node: ast.expr, name: str) -> ast.stmt:
    """`name = node + other`, once `name` holds the product."""
    value = statement.value
    match value:
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=ast.Name() as other):
            added, product = facts.value(other), facts.value(node)
            if left is node and isinstance(added, Array) and isinstance(product, Array):
                if added.rank and added.shape == product.shape:  # an update does not broadcast
                    update = ast.AugAssign(build.stored(name), value.op, other)
                    return in_place_of(statement, update)
    rest = substitute(value, lambda part: build.name(name) if part is node else None)
    whole = variant(build.subscript(build.name(name), [ast.Slice()]), ctx=ast.Store())
    return variant(statement, targets=[whole], value=placeholders.stored(rest, name))


_EXAMPLE = f"""
{indent(MATMUL.text(), " " * 8)}

        @njit("float64[:, ::1](float64[:, :, ::1], float64[:, ::1])")
        def scatter(frames, S):
            assert frames.shape[1] == frames.shape[2] == S.shape[0] == S.shape[1] == 3
            total = np.zeros((3, 3))
"""
RULE = Rule(
    name="product-call",
    target=Target.CPU,
    propose=propose,
    summary="Compute a small matrix product with `_matmul`, into a buffer.",
    why="""
        Where rounding is allowed, other rules write products of up to 4 by 4 out. That is fastest,
        but long. In a module that holds the function below, each takes one line. `kfix tune` adds
        the function if the file would otherwise more than double in length.
    """,
    safety="""
        Rounding must be allowed, the factors must be floats, and their lengths must be known and
        fit. The result goes into a new array, so it cannot overlap a factor; the change is kept
        only if an allocation then goes.
    """,
    before=f"""{_EXAMPLE}\
            for n in range(frames.shape[0]):
                R = frames[n]
                turned = R @ S @ R.T
                total += turned
            return total
    """,
    after=f"""{_EXAMPLE}\
            RS = np.empty(S.shape)
            turned = np.empty(RS.shape)
            for n in range(frames.shape[0]):
                R = frames[n]
                _matmul(R, S, RS)
                _matmul(RS, R.T, turned)
                total += turned
            return total
    """,
)
