from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Callee, Closure, Scalar, items_of
from kfix.facts.infer.calls import match_arguments
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin
from kfix.facts.uses.order import certain_expressions, combined_effects, evaluated_before
from kfix.lowering.temporaries import allocated_name
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import LOOPS, origin, substitute_own, walk
from kfix.transforms.inline import Inliner
from kfix.transforms.inlining import obstacle_in_body, obstacle_in_kernel


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not facts.may_call(statement) or not facts.is_hot(statement):
        return
    for call in certain_expressions(statement):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            callee = facts.value(call.func)
            if isinstance(callee, Callee) and is_twin(callee.kernel):
                continue
            if isinstance(callee, (Callee, Closure)) and (
                _involves_new_array(facts, call) or _branches_on_rows(facts, call, callee)
            ):
                try:
                    yield _inlined(context, statement, call, call.func.id, callee)
                except Refusal as refusal:
                    yield Refusal(f"`{call.func.id}` is not inlined: {refusal.reason}")


def _involves_new_array(facts: KernelFacts, call: ast.Call) -> bool:
    """Whether it returns one, or holds the only chance to do without one that it is passed."""
    result = facts.value(call)
    returns = any(isinstance(item, Array) for item in items_of(result) or [result])
    passes = any(facts.effects(a).allocations or _temporaries(facts, a) for a in call.args)
    return passes or (
        facts.effects(call).allocations > 0
        and (returns or isinstance(facts.value(call.func), Closure))
    )


def _temporaries(facts: KernelFacts, argument: ast.expr) -> list[ast.stmt]:
    """The statements in loops that allocate what is passed by name."""
    seen = facts.flow.definitions_seen(argument) if isinstance(argument, ast.Name) else ()
    made = [facts.statement_of(name) for name in seen if isinstance(name, ast.Name)]
    return [s for s in made if allocated_name(facts, s) and facts.loops_around(s)]


def _branches_on_rows(facts: KernelFacts, call: ast.Call, callee: Callee | Closure) -> bool:
    """Numba counts references to a view that is live across a branch, and cannot prune that."""
    if not isinstance(callee, Callee) or not isinstance(facts.value(call), Scalar):
        return False
    nodes = list(walk(facts.program.current(callee.kernel)))
    arrays = [argument for argument in call.args if not isinstance(facts.value(argument), Scalar)]
    are_rows = bool(arrays) and all(facts.selection(argument) for argument in arrays)
    is_straight = not any(isinstance(node, (*LOOPS, ast.Slice)) for node in nodes)
    return (
        are_rows
        and is_straight
        and any(isinstance(node, ast.If) for node in nodes)
        and not facts.effects(call).array_steps
    )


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
    obstacle = obstacle_in_body(
        function, facts.value(call), bool(facts.threads.loops_around(statement))
    ) or _obstacle_in_statement(facts, call)
    if isinstance(callee, Callee):
        obstacle = obstacle or obstacle_in_kernel(facts, callee.kernel, values, facts.value(call))
    if obstacle or context.has_suppressions(origin(function)):
        raise Refusal(obstacle or "it holds a `kfix: ignore` comment")
    targets = _plain_targets(facts, statement, call)
    expansion = Inliner(context, call, function, arguments).expand(name, targets)
    result = build.name(expansion.result)

    rest = [] if targets else [substitute_own(statement, lambda n: result if n is call else None)]
    edits = {statement: [*expansion.statements, *rest]}
    if isinstance(callee, Closure) and _is_last_use(facts, function, name):
        edits[facts.statement_of(function)] = []
    passed = [s for argument in call.args for s in _temporaries(facts, argument)]
    owing = [] if _branches_on_rows(facts, call, callee) else expansion.statements
    return Change(
        f"inline `{name}`", edits, brought_in=owing, answers_for=passed, subject=origin(call)
    )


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


def _plain_targets(facts: KernelFacts, statement: ast.stmt, call: ast.Call) -> list[str]:
    match statement:
        case ast.Assign(targets=[target], value=value) if value is call:
            parts = target.elts if isinstance(target, ast.Tuple) and target.elts[1:] else [target]
            names = [p.id for p in parts if isinstance(p, ast.Name) and facts.is_plain_local(p.id)]
            return names if len(set(names)) == len(parts) else []
    return []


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
        closure that is no longer used is removed. A body whose branches Numba may prune is not
        inlined, nor one that would let two parallel loops over overlapping memory fuse.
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
                w0 = 1.0 - t
                w1 = t
                x[i, 0] += w0
                x[i, 1] += w1
            return x
    """,
)
