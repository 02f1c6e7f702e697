"""Whether `parallel=True` leaves the rest of a kernel, and its callers, as they are."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from kfix.discover.kernels import Kernel
from kfix.discover.options import OTHER_PASSES
from kfix.facts.domain.values import Callee, Scalar
from kfix.facts.functions.forms import Fill, Generate
from kfix.facts.functions.generated import MEMORY_TESTS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.quirks.dead_code import telling_dead_code
from kfix.facts.quirks.forwarding import forwarded_row, unrounded_value
from kfix.facts.quirks.hoisted_allocation import kept_allocation
from kfix.facts.quirks.parallel_fusion import harmful_fusion
from kfix.facts.quirks.parallel_index import overwritten_indices
from kfix.facts.quirks.reordering import movable_draw, overlapping_store
from kfix.facts.structure.pruning import is_precondition
from kfix.rule import Refusal
from kfix.syntax.tree import (
    SCOPES,
    Edits,
    apply_edits,
    blocks,
    clone,
    names_in,
    walk,
    walk_statements,
)

_IN_CHECKS = ("builtins.len", "numpy.generic", *(test.path for test in MEMORY_TESTS))
_COPIES = ("method.copy", "numpy.copy", "numpy.ascontiguousarray")


def ensure_callers_can_take_threads(facts: KernelFacts) -> None:
    """Numba's own thread pool aborts if two threads start parallel loops at once."""
    program, kernel = facts.program, facts.kernel
    contexts = program.contexts(kernel)
    if caller := contexts.prange_caller:
        raise Refusal(f"`{caller.name}` may run it on several threads already")
    users = (kernel, *contexts.dependents)
    if any(program.contexts(k).is_first_class or k.options.may_be_on("nogil") for k in users):
        raise Refusal(
            "it is passed around or has `nogil`, so it may run on several threads already"
        )
    if contexts.opaque_calls:
        raise Refusal("compiled code that kfix does not read calls it")
    for callee in program.reached_from(kernel) - {kernel}:
        if callee.options.may_be_on("parallel") or callee.options.may_be_on("inline"):
            raise Refusal(f"`{callee.name}` is parallel itself, or is inlined by Numba")
    if any(kernel in program.reached_from(callee) for callee in program.callees(kernel)):
        raise Refusal("it is recursive")


def ensure_flag_changes_nothing_else(facts: KernelFacts) -> None:
    """Numba would make parallel loops of array code, which may then round or overlap otherwise."""
    if any(map(facts.kernel.options.may_be_on, (*OTHER_PASSES, "locals"))):
        raise Refusal("it is compiled with options of its own")
    for node in (node for statement in facts.function.body for node in walk(statement)):
        if isinstance(node, (*SCOPES, ast.Try, ast.With, ast.Yield)):
            raise Refusal("`parallel=True` would compile its closures or blocks differently")
        if isinstance(node, ast.Slice) and (node.lower or node.upper or node.step):
            raise Refusal("under `parallel=True`, an empty slice can get a negative length")
        if isinstance(node, ast.stmt) and facts.is_reached(node) and not _is_check(facts, node):
            header = getattr(node, "test", None) or getattr(node, "iter", node)
            if facts.effects(header).array_steps and (blocks(node) or not _is_inert(facts, node)):
                raise Refusal("`parallel=True` would change what its array code means")


def _is_check(facts: KernelFacts, statement: ast.stmt) -> bool:
    """A precondition that reduces no array. Its `n < 0` is evaluated before `n` has a type."""
    if not (isinstance(statement, (ast.If, ast.Assert)) and is_precondition(statement)):
        return False
    calls = (node.func for node in walk(statement.test) if isinstance(node, ast.Call))
    return all(
        facts.library_function(function).is_type_test or facts.library(function) in _IN_CHECKS
        for function in calls
    )


def _is_inert(facts: KernelFacts, statement: ast.stmt) -> bool:
    """A new array that is unset, filled or copied, or a call that Numba does not look into."""
    match statement:
        case (
            ast.Assign(targets=[ast.Name()], value=ast.Call() as call)
            | ast.Expr(value=ast.Call() as call)
            | ast.Return(value=ast.Call() as call)
        ):
            parts = (call.func, *call.args, *(keyword.value for keyword in call.keywords))
        case _:
            return False
    if any(facts.effects(part).array_steps for part in parts):
        return False
    form = facts.library_function(call.func).form
    if isinstance(form, Fill) and form.value is None:
        filler = facts.value(facts.library_call(call)["fill_value"])
        return (
            isinstance(filler, Scalar)
            and len(call.args) + len(call.keywords) == 2
            and (facts.library(call.func) == "numpy.full")
        )
    return (
        isinstance(facts.value(call.func), Callee)
        or isinstance(form, Fill)
        or form is Generate.UNSET
        or facts.library(call.func) in _COPIES
    )


def ensure_numba_keeps_order(facts: KernelFacts, edits: Edits) -> None:
    """Judged on the kernel as it would be, compiled with the flag."""
    for loop in (s for s in walk_statements(list(edits)) if isinstance(s, ast.While)):
        if not names_in(loop.test):
            raise Refusal("Numba cannot compile `while True` inside a parallel loop")
    old, function = facts.kernel, clone(facts.function)
    copies = dict(zip(*(walk_statements(f.body) for f in (facts.function, function)), strict=True))
    apply_edits(function.body, {copies[statement]: new for statement, new in edits.items()})
    options = replace(old.options, flags={**old.options.flags, "parallel": True})
    kernel = Kernel(old.node, old.scope, options, twin_of=old)
    new = KernelFacts(facts.program, kernel, function, facts.parameter_types)
    if harmful_fusion(new):
        raise Refusal("`parallel=True` could fuse it with a neighbour that it depends on")
    if overwritten_indices(new):
        raise Refusal("Numba would take a variable for the index of the `prange` loop")
    if unrounded_value(new, with_unknown_ranks=True) or forwarded_row(new):
        raise Refusal("`parallel=True` could use a value in place of the element that stores it")
    if movable_draw(new, with_scalars=True) or overlapping_store(new) or kept_allocation(new):
        raise Refusal("`parallel=True` could move a draw, a store or an allocation")
    if telling_dead_code(new, with_loads=True) or any(_made_for_its_length(facts)):
        raise Refusal("`parallel=True` could drop code that seems unused")


def _made_for_its_length(facts: KernelFacts) -> Iterator[ast.stmt]:
    """Numba takes the length from the call, and drops the call with its error."""

    def reads_no_element(use: ast.Name) -> bool:
        parent = facts.parents[use]
        return (
            getattr(parent, "attr", None) in ("shape", "size", "ndim", "dtype")
            or isinstance(getattr(parent, "ctx", None), ast.Store)
            or (isinstance(parent, ast.Call) and facts.library(parent.func) == "builtins.len")
        )

    for made in walk_statements(facts.function.body):
        if isinstance(made, ast.Assign) and facts.effects(made).allocations:
            reads = (read for target in made.targets for read in facts.flow.reads_of(target))
            if facts.effects(made).raises and all(map(reads_no_element, reads)):
                yield made
