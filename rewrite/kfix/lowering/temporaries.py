"""Named temporary arrays: how they are used, and their definitions as scalars."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from kfix.context import Context
from kfix.facts.domain.values import Array
from kfix.facts.functions.forms import Generate
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.vectorized import is_vectorized
from kfix.facts.structure.defuse import Web
from kfix.facts.uses.snapshots import is_new_array
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.reader import Reader
from kfix.lowering.terms import Term, ViewTerm
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import names_in


@dataclass(frozen=True)
class Definition:
    """`name = <array expression>`, read and checked. `term` is None for `np.empty`."""

    statement: ast.Assign
    reader: Reader
    term: Term | None
    array: Array


def allocated_name(facts: KernelFacts, statement: ast.stmt) -> ast.Name | None:
    """The target of `name = ...`, if the right side is a new array that need not be a call's."""
    match statement:
        case ast.Assign(targets=[ast.Name() as target], value=value):
            is_new = (
                isinstance(value, (ast.BinOp, ast.UnaryOp, ast.Compare))
                or (
                    isinstance(value, ast.Subscript)
                    and not facts.selection(value)
                    and isinstance(facts.value(value.value), Array)
                )
                or (isinstance(value, ast.Call) and facts.library(value.func))
                or (isinstance(value, ast.Call) and is_vectorized(facts.value(value.func)))
            )
            allocates = facts.effects(value).allocations and is_new_array(facts, value)
            return target if is_new and allocates else None
    return None


def one_by_one(facts: KernelFacts, statement: ast.stmt) -> list[ast.stmt]:
    """`u, v = a - b, c - d` as two statements, if that is the same and arrays are made."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            names = [
                t.id for t in targets if isinstance(t, ast.Name) and facts.is_plain_local(t.id)
            ]
            if (
                len(names) != len(values)
                or len(names) != len(targets)
                or not facts.effects(statement).allocations
            ):
                return []
            if any(
                isinstance(v, ast.Starred) or names_in(v) & set(names[:n])
                for n, v in enumerate(values)
            ):
                return []
            return [build.assign(name, value) for name, value in zip(names, values, strict=True)]
    return []


def branch_by_branch(facts: KernelFacts, statement: ast.stmt) -> list[ast.stmt]:
    """`a = x if test else y` as an `if`, where a side makes an array in a hot loop."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.IfExp(test, first, second)):
            sides = [facts.value(side) for side in (first, second)]
            if not all(isinstance(side, Array) for side in sides) or facts.has_prunable_part(
                statement
            ):
                return []
            is_plain = facts.is_plain_local(name) and not facts.may_be_parallel
            if is_plain and facts.is_hot(statement) and facts.effects(statement).allocations:
                return [ast.If(test, [build.assign(name, first)], [build.assign(name, second)])]
    return []


def read_definition(context: Context, statement: ast.stmt, stays: bool = False) -> Definition:
    """It `stays` if all its elements will still be computed where it stands."""
    if not allocated_name(context.facts, statement) or not context.facts.is_reached(statement):
        raise Refusal("it is also assigned something that is not a new array")
    assert isinstance(statement, ast.Assign)
    value = statement.value
    reader = Reader(context, statement, fills=value if stays else None)
    if (
        isinstance(value, ast.Call)
        and context.facts.library_function(value.func).form is Generate.UNSET
    ):
        return Definition(statement, reader, None, reader.allocation(value, value.args))
    term = reader.read(value, 1)
    if isinstance(term, ViewTerm):
        raise Refusal("it is made by a function that kfix cannot write element by element")
    ensure_exact(reader, term)
    return Definition(statement, reader, term, reader.known_array(value, 1))


def is_written_across_threads(facts: KernelFacts, web: Web) -> bool:
    """Scalars that are set inside `prange` are private to it, or else reductions."""
    around = facts.threads.loops_around
    loops = {around(facts.statement_of(n)) for n in (*web.definitions, *web.reads)}
    written = (
        *web.definitions,
        *(r for r in web.reads if isinstance(getattr(facts.parents[r], "ctx", None), ast.Store)),
    )
    return len(loops) > 1 and any(around(facts.statement_of(n)) for n in written)
