"""Whether a loop of a CUDA kernel leaves some memory to one of its statements."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.facts.domain.memory import Effects
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import bound_names, names_in, walk, walk_statements

Loop = ast.For | ast.While


def parts_of(facts: KernelFacts, loop: Loop) -> Iterator[tuple[ast.AST, Effects]]:
    """Each simple statement and each header in the loop, its own included."""
    for statement in walk_statements([loop]):
        if isinstance(statement, ast.For):
            # Any other iterable is read as the loop goes.
            yield (
                statement.iter,
                facts.effects(statement.iter if facts.iterations(statement) else loop),
            )
        elif isinstance(statement, (ast.If, ast.While)):
            yield statement.test, facts.effects(statement.test)
        else:
            yield statement, facts.effects(statement)


def is_invariant(facts: KernelFacts, loop: Loop, *nodes: ast.expr) -> bool:
    """Whether the expressions give the same before, in and after the loop."""
    names = names_in(*nodes)
    if names & (bound_names(loop) | facts.frame.volatile):
        return False
    state, written = facts.state(loop), facts.effects(loop).writes
    for effects in map(facts.effects, nodes):
        if effects.writes or effects.ordered:
            return False
        if any(state.may_overlap(a, b) for a in effects.reads for b in written):
            return False
    return True


def may_end_thread(facts: KernelFacts, loop: Loop) -> bool:
    """Whether the code after the loop may be skipped. Arithmetic raises only under `debug`."""
    program = facts.program
    if any(isinstance(node, (ast.Return, ast.Raise, ast.Assert)) for node in walk(loop)):
        return True
    if not facts.effects(loop).raises:
        return False
    callees = program.reached_from(facts.kernel) - {facts.kernel}
    steps = [
        iterations.step for s in walk_statements([loop]) if (iterations := facts.iterations(s))
    ]
    return (
        facts.kernel.options.may_be_on("debug")
        or any(isinstance(n, (ast.Raise, ast.Assert)) for k in callees for n in walk(k.node))
        or not all(
            step and (step.constant or facts.state(loop).is_positive(step)) for step in steps
        )
    )
