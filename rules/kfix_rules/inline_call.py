from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.calls import match_arguments
from kfix.facts.inlining import obstacle_in_body, obstacle_in_kernel
from kfix.facts.kernel_facts import KernelFacts
from kfix.facts.order import certain_expressions, combined_effects, evaluated_before
from kfix.facts.values import Array, Callee, Closure, Scalar
from kfix.lowering.inline import Inliner
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, substitute, variant, walk


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not facts.is_hot(statement):
        return
    for call in certain_expressions(statement):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            callee = facts.value(call.func)
            if isinstance(callee, (Callee, Closure)) and _involves_new_array(facts, call):
                try:
                    yield _inlined(context, statement, call, call.func.id, callee)
                except Refusal as refusal:
                    yield Refusal(f"`{call.func.id}` is not inlined: {refusal.reason}")


def _involves_new_array(facts: KernelFacts, call: ast.Call) -> bool:
    """Whether it returns one, or holds the only chance to do without one that it is passed."""
    returns = isinstance(facts.value(call), Array) or isinstance(facts.value(call.func), Closure)
    passes = any(facts.effects(argument).allocations for argument in call.args)
    return facts.effects(call).allocations > 0 and (returns or passes)


def _inlined(
    context: Context, statement: ast.stmt, call: ast.Call, name: str, callee: Callee | Closure
) -> Change:
    facts = context.facts
    function = callee.node if isinstance(callee, Closure) else facts.program.current(callee.kernel)
    matched = match_arguments(function, call.args, {k.arg or "": k.value for k in call.keywords})
    if matched is None or not all(_is_number(default) for default in matched[1].values()):
        raise Refusal("its parameters are not all passed, or given as plain numbers")
    arguments = matched[0] | matched[1]
    values = {parameter: facts.value(node) for parameter, node in matched[0].items()}
    obstacle = obstacle_in_body(function) or _obstacle_in_statement(facts, call)
    if isinstance(callee, Callee):
        obstacle = obstacle or obstacle_in_kernel(facts, callee.kernel, values, facts.value(call))
    if obstacle or context.has_suppressions(origin(function)):
        raise Refusal(obstacle or "it holds a `kfix: ignore` comment")
    target = _plain_target(facts, statement, call)
    expansion = Inliner(context, call, function, arguments).expand(name, target)
    result = build.name(expansion.result)

    def with_result(node: ast.AST) -> ast.AST | None:
        return result if node is call else None

    if isinstance(statement, ast.If):
        rest: list[ast.stmt] = [variant(statement, test=substitute(statement.test, with_result))]
    else:
        rest = [] if target else [substitute(statement, with_result)]
    edits = {statement: [*expansion.statements, *rest]}
    if isinstance(callee, Closure) and _is_last_use(facts, function, name):
        edits[facts.statement_of(function)] = []
    return Change(f"inline `{name}`", edits, brought_in=expansion.statements, subject=origin(call))


def _is_number(node: ast.expr) -> bool:
    digits = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(digits, ast.Constant) and isinstance(digits.value, (int, float))


def _obstacle_in_statement(facts: KernelFacts, call: ast.Call) -> str | None:
    """The body will run before the rest of its statement, and may have split an expression."""
    earlier = evaluated_before(facts, call)
    if not combined_effects(facts, earlier).commutes_with(facts.effects(call)):
        return "it would run before something that its statement does first"
    for node in earlier:
        value = facts.value(node)
        is_wide = isinstance(value, Array) and value.dtype.within(("float64", "complex128"))
        if (
            not is_wide
            and not isinstance(value, Scalar)
            and isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Call))
        ):
            return "Numba might then fuse the expression around it, and round differently"
    return None


def _plain_target(facts: KernelFacts, statement: ast.stmt, call: ast.Call) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value) if value is call:
            return name if facts.is_plain_local(name) else None
    return None


def _is_last_use(facts: KernelFacts, closure: ast.AST, name: str) -> bool:
    reads = [
        n for n in walk(facts.function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
    ]
    match facts.statement_of(closure):
        case (
            ast.FunctionDef(name=bound)
            | ast.Assign(targets=[ast.Name(id=bound)], value=ast.Lambda())
        ):
            return bound == name and sum(read.id == name for read in reads) == 1
    return False


RULE = Rule(
    name="inline-call",
    target=Target.CPU,
    propose=propose,
    summary="Inline a lambda, nested function or small kernel, where an allocation can then go.",
    why="""
        A helper that returns a short array allocates it on every call. Once its body stands in the
        loop, other rules can keep the elements in scalars. The step is kept only if they do.
    """,
    safety="""
        Arguments are evaluated once and in order, and the body's variables get names that are
        free. A kernel is inlined only if it is defined in the same file, bound once, and compiled
        with the same `fastmath` and `error_model` as all of its callers; it stays callable. A
        closure that is no longer used is removed.
    """,
    before="""
        @njit
        def table(n):
            weights = lambda t: np.array([1.0 - t, t])
            x = np.zeros((n, 2))
            for i in range(n):
                w = weights(i * 0.125)
                x[i] += w
            return x
    """,
    after="""
        @njit
        def table(n):
            x = np.zeros((n, 2))
            for i in range(n):
                t = i * 0.125
                x[i, 0] += 1.0 - t
                x[i, 1] += t
            return x
    """,
)
