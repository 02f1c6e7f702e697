"""A statement with one of its calls inlined."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain.values import Array, Callee, Scalar
from kfix.facts.infer.calls import match_arguments
from kfix.facts.infer.instances import method_called
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import combined_effects, evaluated_before
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import origin, substitute_own
from kfix.transforms.inline import Inliner
from kfix.transforms.inlining import (
    can_copy_default,
    obstacle_in_body,
    obstacle_in_kernel,
    obstacle_in_size,
)


def expanded_call(
    context: Context,
    statement: ast.stmt,
    call: ast.Call,
    function: ast.FunctionDef | ast.Lambda,
    of_any_size: bool = False,
) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The body of `function`, which `call` runs, and what is left of the statement."""
    facts, callee = context.facts, context.facts.value(call.func)
    if isinstance(call.func, ast.Attribute) and (method := method_called(call, facts.value)):
        callee, name, given = Callee(method), call.func.attr, [call.func.value, *call.args]
    else:
        assert isinstance(call.func, ast.Name)
        name, given = call.func.id, call.args
    matched = match_arguments(function, given, {k.arg or "": k.value for k in call.keywords})
    kernel = callee.kernel if isinstance(callee, Callee) else None
    if matched is None or not all(can_copy_default(facts, kernel, d) for d in matched[1].values()):
        raise Refusal("its parameters are not all passed, or given as plain numbers")
    values = {parameter: facts.value(node) for parameter, node in matched[0].items()}
    obstacle = (
        (None if of_any_size else obstacle_in_size(function, facts.value(call)))
        or obstacle_in_body(function, bool(facts.threads.loops_around(statement)))
        or _obstacle_in_statement(facts, call)
    )
    if isinstance(callee, Callee):
        obstacle = obstacle or obstacle_in_kernel(facts, callee.kernel, values, facts.value(call))
    if obstacle or context.has_suppressions(origin(function)):
        raise Refusal(obstacle or "it holds a `kfix: ignore` comment")
    targets = _plain_targets(facts, statement, call)
    inliner = Inliner(context, call, function, *matched)
    expansion = inliner.expand(name, targets)
    result = build.name(expansion.result)
    rest = [] if targets else [substitute_own(statement, lambda n: result if n is call else None)]
    return expansion.statements, rest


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
        case ast.Assign(targets=[ast.Tuple()]) if isinstance(facts.value(call), Array):
            return []  # the array gets a name, and is unpacked as before
        case ast.Assign(targets=[target], value=value) if value is call:
            parts = target.elts if isinstance(target, ast.Tuple) and target.elts[1:] else [target]
            names = [p.id for p in parts if isinstance(p, ast.Name) and facts.is_plain_local(p.id)]
            return names if len(set(names)) == len(parts) else []
    return []
