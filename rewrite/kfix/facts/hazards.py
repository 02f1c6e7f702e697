"""How scalar code can go wrong if it runs earlier, or more often, than it did."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from kfix.facts import dtypes
from kfix.facts.affine import Affine
from kfix.facts.kernel_facts import KernelFacts
from kfix.facts.memory import ANYWHERE, ARGUMENTS, Effects, Point
from kfix.facts.state import State
from kfix.facts.type_names import TYPE_PATHS
from kfix.facts.values import Array, Callee, Closure, Scalar
from kfix.syntax.tree import walk

_QUIET_BUILTINS = {f"builtins.{name}" for name in ("abs", "min", "max", "int", "float", "len")}


def is_arithmetic_call(facts: KernelFacts, call: ast.Call) -> bool:
    """A library function from numbers to a number, which raises nothing itself."""
    path = facts.library(call.func) or ""
    is_known = (
        path.startswith("math.")
        or path.removeprefix("numpy.") in dtypes.UFUNCS
        or path in _QUIET_BUILTINS
        or path in TYPE_PATHS
    )
    return is_known and all(isinstance(facts.value(n), Scalar) for n in (call, *call.args))


def raises_only_on_zero(facts: KernelFacts, code: Iterable[ast.AST]) -> bool:
    """Whether ZeroDivisionError is all that scalar code can raise."""
    for node in (node for part in code for node in walk(part)):
        match node:
            case ast.Raise() | ast.Assert():
                return False
            case ast.For() if not ((t := facts.turns(node)) and t.step and t.step.constant):
                return False
            case ast.Assign(targets=[ast.Tuple(), *_], value=value):
                if not isinstance(value, ast.Tuple):
                    return False
            case ast.Subscript() if facts.effects(node).raises and not facts.selection(node):
                return False
            case ast.Call(func=function) if facts.effects(node).raises:
                if not is_arithmetic_call(facts, node) and facts.library(function) != _RANGE:
                    return False
    return True


_RANGE = "builtins.range"


def writes_own_arrays_only(effects: Effects) -> bool:
    """If so, nobody sees what had been written when an exception leaves the kernel."""
    return all(memory.roots.isdisjoint((ARGUMENTS, ANYWHERE)) for memory in effects.writes)


def index_margins(
    facts: KernelFacts, code: Iterable[ast.AST], state: State | None = None
) -> list[Affine] | None:
    """What must not be negative for all its subscripts to be in bounds, and is not known not to be.

    None if that cannot be said. `state` is where the code is to run, if not where it stands.
    """
    margins: list[Affine] = []
    for node in (node for part in code for node in walk(part)):
        if isinstance(node, ast.Call) and isinstance(facts.value(node.func), (Callee, Closure)):
            if facts.effects(node).reads or facts.effects(node).writes:
                return None
        if not isinstance(node, ast.Subscript):
            continue
        array, selection = facts.value(node.value), facts.selection(node)
        if selection and isinstance(array, Array) and len(selection.picks) == len(array.shape):
            known = state or facts.state(facts.statement_of(node))
            for pick, extent in zip(selection.picks, array.shape, strict=True):
                if isinstance(pick, Point):
                    margins += _margins(known, pick.index, extent)
        elif facts.effects(node).reads or facts.effects(node).raises:
            return None
    return margins


def _margins(state: State, index: Affine, extent: Affine) -> Iterator[Affine]:
    return (gap for gap in (extent - 1 - index, extent + index) if not state.is_nonnegative(gap))
