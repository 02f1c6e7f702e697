from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Callee, Scalar, Unknown
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin
from kfix.facts.uses.float_flow import operands
from kfix.facts.uses.order import certain_expressions
from kfix.facts.uses.single_precision import Narrowing, narrowing
from kfix.lowering.operands import shown
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax.tree import origin, own_nodes, walk_statements
from kfix.transforms.inlined_call import expanded_call
from kfix.transforms.sites import cast, replaced

_RISK = "float32 keeps 7 digits, and magnitudes from 1e-38 to 3e38"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts, settings = context.facts, context.settings
    if not _matters(facts, statement):
        return
    is_allowed = "rounding" in settings.allow
    analysis = narrowing(facts, settings.is_measured, False)
    if analysis is None:
        if is_allowed and any(_may_promote(facts, node) for node in own_nodes(statement)):
            raise Refusal("the operands of its constants are not known to be float32")
        return
    if is_allowed and settings.is_measured and facts.kernel.options.target is Target.CPU:
        yield from _inlined_helpers(context, statement, analysis)
    if not (numbers := analysis.numbers_in(statement)):
        return
    if is_allowed:
        new = replaced(statement, {n: cast(context, "float32", n) for n in numbers})
        listed = ", ".join(map(shown, numbers))
        on_cuda = facts.kernel.options.target is Target.CUDA
        yield Change(f"make {listed} float32", {statement: [new]}, surely_pays=on_cuda, risk=_RISK)
    elif statement is _first_to_promote(facts, analysis):
        raise Advice(
            f"{shown(numbers[0])} turns float32 arithmetic into float64; "
            "`--allow rounding` keeps it float32"
        )


def _inlined_helpers(
    context: Context, statement: ast.stmt, analysis: Narrowing
) -> Iterator[Change | Refusal]:
    """A helper takes any types, so its numbers can be cast only where it is called."""
    facts = context.facts
    for call in certain_expressions(statement) if facts.may_call(statement) else ():
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            continue
        callee = facts.value(call.func)
        if isinstance(callee, Callee) and not is_twin(callee.kernel) and analysis.widens(call):
            function, name = facts.program.current(callee.kernel), call.func.id
            try:
                body, rest = expanded_call(context, statement, call, function)
            except Refusal as refusal:
                yield Refusal(f"`{name}` is not inlined: {refusal.reason}")
            else:
                edits = {statement: [*body, *rest]}
                yield Change(f"inline `{name}`", edits, subject=origin(call), prepares=True)


def _matters(facts: KernelFacts, statement: ast.stmt) -> bool:
    """A variable that is set before a loop decides the precision inside it."""
    if facts.kernel.options.target is Target.CUDA or facts.is_hot(statement):
        return True
    if not isinstance(statement, ast.Assign) or narrowing(facts, False, False) is None:
        return False
    reads = (read for target in statement.targets for read in facts.flow.reads_of(target))
    return any(facts.is_hot(facts.statement_of(read)) for read in reads)


def _may_promote(facts: KernelFacts, node: ast.AST) -> bool:
    values = list(map(facts.value, operands(facts, node)))
    return any(type(getattr(value, "constant", None)) is float for value in values) and any(
        isinstance(v, Unknown) or (isinstance(v, Scalar) and "float32" in v.dtype.options)
        for v in values
    )


def _first_to_promote(facts: KernelFacts, analysis: Narrowing) -> ast.stmt | None:
    """One hint serves the kernel."""
    statements = (s for s in walk_statements(facts.function.body) if _matters(facts, s))
    return next(filter(analysis.numbers_in, statements), None)


RULE = Rule(
    name="float32-constant",
    target=None,
    propose=propose,
    may_lose=True,
    summary="Under `--allow rounding`, keep float32 arithmetic from turning into float64.",
    why="""
        To Numba `0.1` is a float64, and so is a float32 times `2`. Everything computed from them
        is float64 too: half as many numbers to a vector, and on many GPUs far fewer units.
    """,
    safety="""
        The other operand must be known to be float32, and the result may reach nothing but
        float32 arrays, casts to float32 and ordering comparisons. So no dtype that a caller sees
        changes, and no index does. Constants that float32 cannot hold stay, as do accumulators.
        `kfix tune` also casts integers and scalar arguments, since it checks the error, and
        inlines a small helper that makes float64 of float32. On CUDA it always pays.
    """,
    before="""
        @njit("void(f4[:])")
        def grow(u):
            for i in range(len(u)):
                u[i] += 0.1 * u[i] * (1 - u[i])
    """,
    after="""
        @njit("void(f4[:])")
        def grow(u):
            for i in range(len(u)):
                u[i] += np.float32(0.1) * u[i] * (np.float32(1) - u[i])
    """,
)
