"""Whether uncompiled code could tell one bare number from the NumPy scalar that it replaces.

In `np.float32(t) * total` it could: a bare float takes the narrower type, and NumPy's does not.
"""

from __future__ import annotations

import ast
from math import prod

from kfix.facts.domain import dtypes
from kfix.facts.domain.magnitude import of_scalar
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.forms import Cast
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.plain_python import narrows
from kfix.syntax.tree import walk

_NEVER_RAISE = (ast.Add, ast.Sub, ast.Mult)
_WRAPS, _SMALL_STEP = 2**63, 2**52
_Further = list[ast.expr] | None  # what is bare in turn; None if the difference may show


def shows_bare_number(facts: KernelFacts, number: ast.expr) -> bool:
    """It follows the number through variables, until NumPy has computed with it."""
    return _bare_nodes(facts, number) is None


def shows_bare_integer(facts: KernelFacts, number: ast.expr) -> bool:
    """An integer also shows if it no longer wraps, or gets into a list and so out of sight."""
    nodes = _bare_nodes(facts, number)
    tests = (_may_wrap, _is_collected, _is_narrowed)
    return nodes is None or any(test(facts, node) for node in nodes for test in tests)


def _bare_nodes(facts: KernelFacts, number: ast.expr) -> set[ast.expr] | None:
    pending, followed = [number], set[ast.expr]()
    while pending:
        if (node := pending.pop()) not in followed:
            followed.add(node)
            if (further := _Use(facts, node).further()) is None:
                return None
            pending += further
    return followed


def _may_wrap(facts: KernelFacts, operand: ast.expr) -> bool:
    """Plain Python does not run long enough for small steps to add up to that."""
    user, state = facts.parents[operand], facts.state(facts.statement_of(operand))
    if not isinstance(user, (ast.BinOp, ast.AugAssign)) or _is_position(facts, user):
        return False
    sides = (user.left, user.right) if isinstance(user, ast.BinOp) else (user.target, user.value)
    values = [facts.value(side) for side in sides]
    if any(getattr(v, "dtype", dtypes.ANY).within(dtypes.INEXACT) for v in values):
        return False
    sizes = [of_scalar(state, v) if isinstance(v, Scalar) else _WRAPS for v in values]
    if isinstance(user.op, (ast.Add, ast.Sub)):
        return min(sizes) > _SMALL_STEP
    if isinstance(user.op, ast.Mult):
        return prod(sizes) >= _WRAPS
    return isinstance(user.op, (ast.Pow, ast.LShift))


def _is_position(facts: KernelFacts, node: ast.AST) -> bool:
    """Indices and loop bounds are taken not to overflow."""
    user = facts.parents[node]
    match user:
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) | ast.Tuple() | ast.Slice():
            return _is_position(facts, user)
        case ast.Subscript(value=base):
            return base is not node and isinstance(facts.value(base), Array)
        case ast.Call(func=function):
            return facts.library(function) in ("builtins.range", "numpy.arange")
    return False


def _is_narrowed(facts: KernelFacts, node: ast.expr) -> bool:
    """NumPy wraps its own integer into a narrower type, and raises for a bare one."""
    match user := facts.parents[node]:
        case ast.Assign(targets=targets) if user.value is node:
            results = [t for target in targets for t in walk(target) if _is_store(t)]
        case ast.Call() if isinstance(facts.library_function(user.func).form, Cast):
            results = [user]
        case _:
            return False
    kinds = (getattr(facts.value(each), "dtype", dtypes.ANY).options for each in results)
    is_float = getattr(facts.value(node), "dtype", dtypes.ANY).within(dtypes.INEXACT)
    return not is_float and any(options & (dtypes.INTEGERS - {"int64"}) for options in kinds)


def _is_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)


def _is_collected(facts: KernelFacts, node: ast.expr) -> bool:
    user = facts.parents[node]
    if not (isinstance(user, ast.Call) and isinstance(user.func, ast.Attribute)):
        return False
    return (facts.library(user.func) or "method.").startswith("method.")


class _Use:
    def __init__(self, facts: KernelFacts, node: ast.expr) -> None:
        self._facts, self._node = facts, node
        self._dtype = getattr(facts.value(node), "dtype", dtypes.FLOAT64)

    def further(self) -> _Further:
        node = self._node
        match parent := self._facts.parents[node]:
            case ast.BinOp(left=left, op=op, right=right):
                return self._of_operator(op, right if node is left else left, right, [parent])
            case ast.AugAssign(target=target, op=op, value=value):
                other, reads = value if node is target else target, self._held_by([target])
                return None if reads is None else self._of_operator(op, other, value, reads)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()) | ast.IfExp() | ast.BoolOp() | ast.Tuple():
                return [parent]
            case ast.Compare(left=left, comparators=others):
                is_exact = self._dtype.within(dtypes.WHOLE)
                shows = not is_exact and any(map(self._may_narrow, (left, *others)))
                return None if shows else [parent]
            case ast.If() | ast.While() | ast.Assert() | ast.Return() | ast.Expr() | ast.Slice():
                return []
            case ast.UnaryOp(op=ast.Not()):
                return []
            case ast.Assign(targets=targets):
                return self._held_by([p for each in targets for p in getattr(each, "elts", [each])])
            case ast.Subscript(value=base):
                return [parent] * (base is node)  # of a tuple that holds it
            case ast.Call():
                return self._of_call(parent)
        return None

    def _of_call(self, call: ast.Call) -> _Further:
        path = self._facts.library(call.func)
        if path is None or path in ("builtins.int", "builtins.float", "builtins.range"):
            return []  # bare anyway, or a kernel, to which the two have one type
        if path == "builtins.round" and (call.args[1:] or call.keywords):
            return None  # NumPy scales by a power of ten, and Python rounds exactly
        if any(self._may_narrow(argument) for argument in call.args if argument is not self._node):
            return None
        return [call] if path.startswith("builtins.") else []

    def _of_operator(
        self, op: ast.operator, other: ast.expr, right: ast.expr, results: list[ast.expr]
    ) -> _Further:
        facts = self._facts
        if self._dtype.only == "bool":  # `True + True` is 2, and NumPy's is True
            is_logical = isinstance(op, (ast.BitAnd, ast.BitOr, ast.BitXor))
            return results if is_logical else None
        if self._may_narrow(other):
            return None
        if _is_from_numpy(facts, other, set()):
            return []
        constant = getattr(facts.value(right), "constant", None)
        if isinstance(op, ast.Pow):  # the root of a negative float is complex
            return results if type(constant) is int and constant > 0 else None
        raises_anyway = facts.program.inherited(facts.kernel, "error_model") == {"python"}
        raises_anyway &= not facts.may_be_parallel
        return results if isinstance(op, _NEVER_RAISE) or constant or raises_anyway else None

    def _held_by(self, targets: list[ast.expr]) -> _Further:
        found: list[ast.expr] = []
        for target in targets:
            if isinstance(target, ast.Name) and self._facts.is_plain_local(target.id):
                found += self._facts.flow.reads_of(target)
            elif not isinstance(target, ast.Subscript):
                return None
        return found

    def _may_narrow(self, other: ast.expr) -> bool:
        if _is_counter(self._facts, other):
            return False  # whatever its compiled type, it is bare
        return narrows(self._dtype, getattr(self._facts.value(other), "dtype", dtypes.ANY))


def _is_counter(facts: KernelFacts, node: ast.expr) -> bool:
    if not (isinstance(node, ast.Name) and facts.is_plain_local(node.id)):
        return False
    loops = [facts.parents.get(seen) for seen in facts.flow.definitions_seen(node)]
    return bool(loops) and all(isinstance(s, ast.For) and facts.iterations(s) for s in loops)


def _is_from_numpy(facts: KernelFacts, node: ast.AST, asked: set[ast.AST]) -> bool:
    """Whatever else is rewritten: a reduction, or an element of a vector, may become bare too."""
    value = facts.value(node)
    if node in asked or not (isinstance(value, Scalar) and value.dtype.only == "float64"):
        return False
    asked.add(node)
    match node:
        case ast.Call(func=function, args=arguments):
            of_scalars = all(isinstance(facts.value(argument), Scalar) for argument in arguments)
            return (
                of_scalars
                and value.from_numpy
                and (facts.library(function) or "").startswith("numpy.")
            )
        case ast.Subscript(value=base):
            return isinstance(array := facts.value(base), Array) and len(array.shape) > 1
        case ast.BinOp(left=left, right=right):
            return _is_from_numpy(facts, left, asked) or _is_from_numpy(facts, right, asked)
        case ast.Name(id=name) if facts.is_plain_local(name):
            made = [facts.parents.get(seen) for seen in facts.flow.definitions_seen(node)]
            return bool(made) and all(
                isinstance(s, ast.Assign) and _is_from_numpy(facts, s.value, asked) for s in made
            )
    return False
