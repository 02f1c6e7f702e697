"""Allocations that have no name yet, and those that no rule could take out of a hot loop."""

from __future__ import annotations

import ast

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.values import Array, Callee, Unknown
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.quirks.expression_fusion import fused_operands
from kfix.facts.uses.array_work import makes_array
from kfix.facts.uses.escape import is_only_borrowed
from kfix.facts.uses.order import can_go_first, certain_expressions, run_between
from kfix.facts.uses.snapshots import may_be_copied
from kfix.lowering.operands import shown
from kfix.lowering.temporaries import allocated_name
from kfix.rule import Change, StillAllocates
from kfix.syntax import build
from kfix.syntax.names import describe_product
from kfix.syntax.tree import origin, own_nodes, variant, with_part


def named_argument(context: Context, statement: ast.stmt) -> Change | None:
    """In `f(a + b)`, the sum can get a buffer once it has a name."""
    facts = context.facts
    if facts.may_be_parallel or not facts.effects(statement).allocations:
        return None
    for node in certain_expressions(statement):
        call = facts.parents[node]
        is_argument = isinstance(call, ast.Call) and node in call.args and not is_placeholder(call)
        if fused_operands(facts, call) and fused_operands(facts, node):
            continue  # Numba makes no array of it, and does not round it
        if is_argument and isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript)):
            if makes_array(facts, node) and is_only_borrowed(facts, node):
                if can_go_first(facts, node):
                    name = context.names().fresh(_parameter(facts, node), *describe_product(node))
                    rest = with_part(statement, node, build.name(name))
                    first = build.assign(name, node)
                    edits = {statement: [first, rest]}
                    return Change(f"name {shown(node)}", edits, (), [first], subject=origin(node))
    return None


def copied_alias(context: Context, statement: ast.stmt) -> Change | None:
    """After `best = trial.copy()` in place of `best = trial`, each can keep one buffer."""
    facts = context.facts
    match statement:
        case ast.Assign(targets=[ast.Name()], value=ast.Name() as source):
            array = facts.value(source)
        case _:
            return None
    seen = facts.flow.definitions_seen(source)
    made = [facts.statement_of(name) for name in seen if isinstance(name, ast.Name)]
    made = [s for s in made if not isinstance(s, ast.AugAssign)]
    if not (isinstance(array, Array) and array.rank and array.is_row_major and len(made) == 1):
        return None
    loops = facts.loops_around(statement)
    if not (loops and allocated_name(facts, made[0]) and facts.loops_around(made[0]) == loops):
        return None
    past = run_between(facts, made[0], statement)
    if past is None or facts.may_be_parallel or not may_be_copied(facts, statement, array, past):
        return None
    copy = variant(statement, value=build.call(ast.Attribute(source, "copy", ast.Load())))
    message = f"copy `{source.id}` where it is kept"
    return Change(message, {statement: [copy]}, (), [copy], made, must_beat_original=True)


def _parameter(facts: KernelFacts, argument: ast.expr) -> str:
    call = facts.parents[argument]
    assert isinstance(call, ast.Call)
    if not isinstance(callee := facts.value(call.func), Callee):
        return "values"
    listed = facts.program.current(callee.kernel).args.args[call.args.index(argument) :]
    return f"{callee.kernel.node.name.lstrip('_')}_{listed[0].arg}" if listed else "values"


def still_allocates(context: Context, statement: ast.stmt) -> StillAllocates | None:
    facts = context.facts
    for node in own_nodes(statement) if facts.effects(statement).allocations else ():
        if isinstance(node, ast.expr) and makes_array(facts, node):
            if not isinstance(facts.value(getattr(node, "func", node)), Callee):
                return StillAllocates(f"{shown(node)} allocates each time: {_why(facts, node)}")
    match statement:
        case ast.Assign(targets=[ast.Name() as target], value=ast.BinOp() as value):
            uses = ((read, facts.parents[read]) for read in facts.flow.reads_of(target))
            is_array = any(isinstance(u, ast.Subscript) and u.value is read for read, u in uses)
            if is_array and isinstance(vague := facts.value(value), Unknown):
                reason = f"{shown(value)} allocates each time, and its rank is not known"
                return StillAllocates(reason, needs.rank(context, vague, 1))
    return None


def _why(facts: KernelFacts, node: ast.expr) -> str:
    if getattr(facts.value(node), "rank", None) is None:
        return "its rank is not known"
    if isinstance(node, ast.Call) and facts.library_function(node.func).form is None:
        return "kfix cannot write that function element by element"
    if isinstance(facts.statement_of(node), ast.Return):
        return "the caller gets it"
    return "what uses it needs an array of its own"
