"""A CUDA kernel's accesses to global memory, and its atomics."""

from __future__ import annotations

import ast

from kfix.facts.domain.memory import ANYWHERE, ARGUMENTS, Memory
from kfix.facts.domain.values import Array, Items, ShapeOf, Value
from kfix.facts.functions.forms import Atomic, Fold
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Part
from kfix.facts.uses.order import combined_effects


def is_global(memory: Memory) -> bool:
    return not memory.roots.isdisjoint((ARGUMENTS, ANYWHERE))


def may_be_global(value: Value) -> bool:
    """Whether subscripting it may reach global memory, and not a local or shared array."""
    if isinstance(value, Array):
        return is_global(value.memory)
    return not isinstance(value, (Items, ShapeOf))


def blind_atomic(facts: KernelFacts, statement: ast.AST) -> ast.Call | None:
    """An atomic sum or extreme whose result, the value before it, is not used."""
    match statement:
        case ast.Expr(value=ast.Call(func=function, args=[_, _, _], keywords=[]) as call):
            return call if isinstance(facts.library_function(function).form, Atomic) else None
    return None


def blind_sum(facts: KernelFacts, statement: ast.AST) -> ast.Call | None:
    call = blind_atomic(facts, statement)
    return call if call and facts.library_function(call.func).form == Atomic(Fold.ADD) else None


def may_synchronise(facts: KernelFacts, part: Part) -> bool:
    """Whether other threads may learn from it how far this one has come, or it from them."""
    call = blind_atomic(facts, part.code)
    return (combined_effects(facts, call.args) if call else part.effects).ordered
