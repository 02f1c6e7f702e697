"""What the iterations of a loop do with a variable."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from enum import Enum, auto

from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.values import Scalar
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import bound_names, names_in, own_nodes, walk


class Role(Enum):
    PRIVATE = auto()  # each iteration assigns it before reading it, and nothing later reads it
    REDUCTION = auto()  # the loop only adds to it: `total += x[i]`
    CARRIED = auto()  # a later iteration, or the code after the loop, may see its value


def summands(
    facts: KernelFacts, stores: Sequence[ast.Name], mentions: Sequence[ast.Name]
) -> list[ast.expr]:
    """Both sides of each addition to a variable; none if the `mentions` do anything else."""
    parts: list[ast.expr] = []
    for store in stores:
        match facts.parents[store]:
            case (
                ast.AugAssign(target=ast.Name() as total, op=ast.Add() | ast.Sub(), value=term)
                | ast.Assign(
                    targets=[ast.Name()],
                    value=ast.BinOp(left=ast.Name() as total, op=ast.Add() | ast.Sub(), right=term),
                )
            ) if total.id == store.id and store.id not in names_in(term):
                parts += total, term
            case _:
                return []
    return parts if {*parts, *stores}.issuperset(mentions) else []


def type_stored(facts: KernelFacts, store: ast.Name) -> DType | None:
    """That of the number which an assignment gives the variable."""
    value, update = facts.value(store), facts.parents[store]
    if not isinstance(value, Scalar):
        return None
    if not isinstance(update, ast.AugAssign):
        return value.dtype
    operand, sign = facts.value(update.value), OPERATORS.get(type(update.op))
    if not (sign and isinstance(operand, Scalar)):
        return None
    return dtypes.lifted(dtypes.scalar_result, sign, value.dtype, operand.dtype)


def type_read(facts: KernelFacts, read: ast.Name) -> DType:
    """Once compiled. A real variable is a float64 wherever one of its values may be."""
    value = facts.value(read)
    if not isinstance(value, Scalar):
        return dtypes.ANY
    stores = (seen for seen in facts.flow.definitions_seen(read) if isinstance(seen, ast.Name))
    is_widened = value.dtype.within(dtypes.REAL) and any(
        facts.is_always_typed(facts.statement_of(store))
        and getattr(type_stored(facts, store), "only", None) == "float64"
        and not _is_lost_before(facts, store, read)
        for store in stores
    )
    return dtypes.FLOAT64 if is_widened else value.dtype


def _is_lost_before(facts: KernelFacts, store: ast.Name, read: ast.Name) -> bool:
    """The flow lets every store in a loop reach its head, even one that never lasts so long."""
    statement: ast.AST = facts.statement_of(store)
    while isinstance(statement, ast.stmt) and statement is not facts.function:
        block = facts.block_of(statement)
        for later in block[block.index(statement) + 1 :]:
            if read in walk(later):
                return False
            is_exit = isinstance(later, (ast.Return, ast.Raise, ast.Break))
            if is_exit or store.id in exposed_names([later], set())[1]:
                return True
        statement = facts.parents[statement]
        if isinstance(statement, (ast.For, ast.While)) and read in walk(statement):
            return False
    return True


def exposed_names(block: Sequence[ast.stmt], assigned: set[str]) -> tuple[set[str], set[str]]:
    """What the block may read before assigning it, and what it has surely assigned at its end."""
    exposed, assigned = set[str](), set(assigned)
    for statement in block:
        names = [node for node in own_nodes(statement) if isinstance(node, ast.Name)]
        exposed |= {node.id for node in names if isinstance(node.ctx, ast.Load)} - assigned
        match statement:
            case ast.Assign(targets=targets):
                assigned |= bound_names(*targets)
            case ast.AugAssign(target=ast.Name(id=name)):
                exposed |= {name} - assigned
            case ast.If(body=body, orelse=other):
                (first, one), (second, two) = (exposed_names(b, assigned) for b in (body, other))
                exposed, assigned = exposed | first | second, one & two
            case ast.For() | ast.While():
                own = bound_names(statement.target) if isinstance(statement, ast.For) else set()
                exposed |= exposed_names(statement.body, assigned | own)[0]
                exposed |= exposed_names(statement.orelse, assigned)[0]
    return exposed, assigned
