from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Callee, Closure, Value, items_of
from kfix.facts.infer.instances import method_called
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin
from kfix.facts.uses.order import certain_expressions
from kfix.facts.uses.row_calls import branches_on_rows, reduces_rows
from kfix.lowering.temporaries import allocated_name
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import origin, walk
from kfix.transforms.inlined_call import expanded_call


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not facts.may_call(statement) or not facts.is_hot(statement):
        return
    callee: Value
    for call in certain_expressions(statement):
        if isinstance(call, ast.Call):
            if method := method_called(call, facts.value):
                name, callee = method.node.name, Callee(method)
            elif isinstance(call.func, ast.Name):
                name, callee = call.func.id, facts.value(call.func)
            else:
                continue
            if isinstance(callee, Callee) and is_twin(callee.kernel):
                continue
            if isinstance(callee, (Callee, Closure)) and (
                _involves_new_array(facts, call)
                or branches_on_rows(facts, call, callee)
                or (context.settings.is_measured and reduces_rows(facts, call, callee))
            ):
                try:
                    yield _inlined(context, statement, call, name, callee)
                except Refusal as refusal:
                    yield Refusal(f"`{name}` is not inlined: {refusal.reason}")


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


def _inlined(
    context: Context, statement: ast.stmt, call: ast.Call, name: str, callee: Callee | Closure
) -> Change:
    facts = context.facts
    function = callee.node if isinstance(callee, Closure) else facts.program.current(callee.kernel)
    expansion, rest = expanded_call(context, statement, call, function)
    edits = {statement: [*expansion, *rest]}
    if isinstance(callee, Closure) and _is_last_use(facts, function, name):
        edits[facts.statement_of(function)] = []
    passed = [s for argument in call.args for s in _temporaries(facts, argument)]
    owing = [] if branches_on_rows(facts, call, callee) else expansion
    return Change(
        f"inline `{name}`", edits, brought_in=owing, answers_for=passed, subject=origin(call)
    )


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
    summary="Inline a lambda, nested function, small kernel or method, to save an allocation.",
    why="""
        A helper that returns a short array allocates it on every call. Once its body stands in the
        loop, other rules can keep the elements in scalars. The step is kept only if they do.
        A helper that branches on the elements of rows is inlined to save counting references to
        them. `tune` also tries it for one that reduces rows to a number through temporaries.
    """,
    safety="""
        Arguments are evaluated once and in order, and the body's variables get names that are
        free. A kernel is inlined only if it is defined in the same file, bound once, and compiled
        with the same `fastmath` and `error_model` as all of its callers; it stays callable. A
        closure that is no longer used is removed. A body whose branches Numba may prune is not
        inlined, nor one that would let two parallel loops over overlapping memory fuse. A default
        that is left out must be a number, or the name of one that never changes.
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
                x[i, 0] += w0
                x[i, 1] += t
            return x
    """,
)
