from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions import placeholders
from kfix.facts.functions.forms import DOT, Product, Reduce
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.defuse import Web
from kfix.facts.uses.escape import is_read_as_value
from kfix.facts.uses.order import (
    can_be_delayed,
    certain_expressions,
    combined_effects,
    evaluated_before,
    run_between,
)
from kfix.lowering.index_maps import Rearranged
from kfix.lowering.operands import bind
from kfix.lowering.space import element_count, is_short, is_uniform
from kfix.lowering.store import store_target
from kfix.lowering.temporaries import allocated_name, branch_by_branch, one_by_one, read_definition
from kfix.lowering.terms import OperationTerm, ScalarTerm, Term
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import substitute, substitute_own, walk

_MOST_USERS = 2


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if parts := one_by_one(facts, statement):
        yield Change("assign the temporaries one by one", {statement: parts}, brought_in=parts)
    if parts := branch_by_branch(facts, statement):
        yield Change("assign each side in a branch", {statement: parts}, brought_in=parts)
    target = allocated_name(facts, statement)
    if target is None or not facts.is_plain_local(target.id):
        return
    web = facts.flow.web(target)
    users = list(dict.fromkeys(map(facts.statement_of, web.reads)))
    if web.definitions != [target] or web.includes_parameter or not 0 < len(users) <= _MOST_USERS:
        return
    between = {user: run_between(facts, statement, user) for user in users}
    if None in between.values() or not all(map(facts.is_reached, users)):
        return
    if not all(_is_certain_read(facts, read) for read in web.reads):
        return
    if any(_overwrites_factor(facts, statement, user) for user in users):
        return
    definition = read_definition(context, statement)
    term, value = definition.term, definition.statement.value
    if term is None or not _reads_better_fused(facts, statement, term, web):
        return
    if not all(
        can_be_delayed(facts, value, passed or [], user) for user, passed in between.items()
    ):
        raise Refusal(f"what `{target.id}` is computed from may change before it is used")
    if any(map(_may_overflow, term.walk())) and not all(
        facts.block_of(user) is facts.block_of(statement)
        and not combined_effects(facts, passed or []).writes
        for user, passed in between.items()
    ):
        raise Refusal(f"`{target.id}` may raise, and would do so later")
    operands = definition.reader.operands
    for operand in operands:
        operand.must_bind &= operand.effects.is_observable or operand.effects.costly
    is_shared = len(users) > 1
    setup = bind(
        operands,
        context.names(),
        lambda o: o.effects.is_observable or (is_shared and o.effects.costly),
    )
    named: dict[ast.AST, ast.AST] = {
        p.node: p.code for o in operands for p in (o, *(o.parts or ())) if p.name
    }
    fused = placeholders.stored(substitute(value, named.get), target.id)
    reads: dict[ast.AST, ast.AST] = dict.fromkeys(web.reads, fused)
    edits = {statement: setup, **{user: [substitute_own(user, reads.get)] for user in users}}
    yield Change(f"compute `{target.id}` where it is used", edits, subject=target.id)


def _overwrites_factor(facts: KernelFacts, statement: ast.stmt, user: ast.stmt) -> bool:
    """The loops of `m[:] = m @ a` need the product in a buffer of its own."""
    calls = (node for node in walk(statement) if isinstance(node, ast.Call))
    products = (c for c in calls if facts.library_function(c.func).form is Product.BY_LOOPS)
    factors = {getattr(factor, "id", None) for call in products for factor in call.args}
    target = store_target(user)
    return isinstance(target, ast.Subscript) and getattr(target.value, "id", "") in factors


def _may_overflow(term: Term) -> bool:
    """`np.power` on integers raises for the exponent -2**63."""
    if not (isinstance(term, OperationTerm) and term.name == "power"):
        return False
    exponent = term.operands[1]
    is_constant = isinstance(exponent, ScalarTerm) and exponent.value.constant is not None
    return "int64" in term.dtype.options & exponent.dtype.options and not is_constant


def _is_certain_read(facts: KernelFacts, read: ast.Name) -> bool:
    """A read of the elements, which happens once and before its statement writes anything."""
    user = facts.statement_of(read)
    if _is_factor(facts, read):
        return False
    if not is_read_as_value(facts, read) or read not in certain_expressions(user):
        return False
    return not combined_effects(facts, evaluated_before(facts, read)).writes


def _is_factor(facts: KernelFacts, read: ast.expr) -> bool:
    """A matrix product reads each element of its factors several times."""
    match parent := facts.parents[read]:
        case ast.Attribute(attr="T"):
            return _is_factor(facts, parent)
        case ast.BinOp(op=ast.MatMult()):
            return isinstance(facts.value(parent), Array)
        case ast.Call(func=function) if isinstance(facts.value(parent), Array):
            form = facts.library_function(function).form
            return form is DOT or isinstance(form, Product)
    return False


def _reads_better_fused(facts: KernelFacts, statement: ast.stmt, term: Term, web: Web) -> bool:
    """Scalars under the author's name are the other way; no costly work is ever done twice."""
    is_repeated = len(web.reads) > 1
    if facts.is_hot(statement) and element_count(term.shape):
        if is_uniform(term) or (is_short(term.shape) and (is_repeated or term.must_unroll)):
            return False
    if len({_loop_of(facts, read) for read in web.reads}) == 1:
        return True
    operations = [part for part in term.walk() if isinstance(part, (OperationTerm, Rearranged))]
    return len(operations) <= 2 and all(
        getattr(part, "name", "") in ("+", "-", "*") for part in operations
    )


def _loop_of(facts: KernelFacts, read: ast.expr) -> ast.AST:
    """What will be one loop: the statement, or a reduction within it, as in `e / e.sum()`."""
    node = facts.parents[read]
    while isinstance(node, ast.expr):
        form = facts.library_function(node.func).form if isinstance(node, ast.Call) else None
        if isinstance(form, Reduce) and not form.is_alias:
            break
        node = facts.parents[node]
    return node


RULE = Rule(
    name="fuse-temporary",
    target=Target.CPU,
    propose=propose,
    summary="Compute a temporary array inside the loop that uses it.",
    why="""
        Naming an intermediate array makes Numba allocate and fill it. Folded into the element loop
        of the statement that reads it, it needs no memory. The step is kept only if that loop
        follows.
    """,
    safety="""
        Nothing that the temporary is computed from may change between the two statements. Where
        storing it would have rounded or wrapped its elements, the loop casts them in the same way.
        Only sums and products are ever computed twice.
    """,
    before="""
        @njit("float64[:, ::1](float64[:, ::1])")
        def midpoints(x):
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                both = x[i - 1] + x[i]
                out[i] = 0.5 * both
            return out
    """,
    after="""
        @njit("float64[:, ::1](float64[:, ::1])")
        def midpoints(x):
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                for k in range(out.shape[1]):
                    out[i, k] = 0.5 * (x[i - 1, k] + x[i, k])
            return out
    """,
)
