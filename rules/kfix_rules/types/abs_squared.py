from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import can_go_first, is_certain, run_between
from kfix.lowering.operands import shown
from kfix.rule import Advice, Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import SCOPES, in_place_of, own_nodes, same_code
from kfix.transforms.sites import replaced

Edits = dict[ast.stmt, list[ast.stmt]]

_ABS = ("builtins.abs", "numpy.abs", "numpy.absolute")
_CONJUGATE = ("numpy.conj", "numpy.conjugate", "method.conj", "method.conjugate")
_PARTS: dict[str | None, str] = {"complex64": "float32", "complex128": "float64"}
_RISK = "the last digits, and NaN in place of inf if the other part is NaN"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    may_pay = facts.is_hot(statement) or facts.may_call(statement)
    for node in own_nodes(statement) if may_pay and not isinstance(statement, SCOPES) else ():
        if not isinstance(node, (ast.BinOp, ast.Call, ast.Attribute)):
            continue
        if edits := _in_one_expression(context, node) or _through_name(context, node):
            if "rounding" in context.settings.allow:
                yield Change(f"compute {shown(node)} without a root", edits, risk=_RISK)
            elif not _times_conjugate(facts, node):
                raise Advice(
                    f"{shown(node)} takes a root and squares it; `--allow rounding` avoids that"
                )


def _in_one_expression(context: Context, node: ast.expr) -> Edits | None:
    facts = context.facts
    z = _argument(facts, _squared(facts, node), _ABS) or _times_conjugate(facts, node)
    if not (z and _may_gain(facts, z, node)):
        return None
    statement = facts.statement_of(node)
    if _can_repeat(facts, z):
        return {statement: [replaced(statement, {node: _sum_of_squares(z)})]}
    if not (isinstance(facts.value(z), Scalar) and can_go_first(facts, z)):
        return None
    name = context.names().fresh("z", "value")
    new = _sum_of_squares(build.name(name))
    return {statement: [build.assign(name, z), replaced(statement, {node: new})]}


def _through_name(context: Context, node: ast.expr) -> Edits | None:
    """`a = abs(z)`, where `a` is only ever squared."""
    facts = context.facts
    z = _argument(facts, node, _ABS)
    match statement := facts.statement_of(node):
        case ast.Assign(targets=[ast.Name() as target], value=value) if z and value is node:
            web = facts.flow.web(target)
        case _:
            return None
    if web.definitions != [target] or web.includes_parameter or not facts.is_plain_local(target.id):
        return None
    squares = list(dict.fromkeys(facts.parents[read] for read in web.reads))
    if not all(_squared(facts, s) in web.reads and _may_gain(facts, z, s) for s in squares):
        return None
    users = list(dict.fromkeys(map(facts.statement_of, squares)))
    if not users or any(outer in users for user in users for outer in facts.ancestors(user)):
        return None
    is_once = len(squares) == 1 and run_between(facts, statement, users[0]) is not None
    if isinstance(facts.value(z), Array) and not (is_once and is_certain(facts, squares[0])):
        return None  # each square is an array of its own, which may be written to
    pool, ahead = context.names(), list[ast.stmt]()
    if not _can_repeat(facts, z):
        ahead = [build.assign(held := pool.fresh("z", "value"), z)]
        z = build.name(held)
    name = pool.fresh(f"{target.id}_squared")
    new: dict[ast.AST, ast.expr] = {square: build.name(name) for square in squares}
    first = in_place_of(statement, build.assign(name, _sum_of_squares(z)))
    return {statement: [*ahead, first], **{user: [replaced(user, new)] for user in users}}


def _squared(facts: KernelFacts, node: ast.AST) -> ast.expr | None:
    match node:
        case ast.BinOp(base, ast.Pow(), ast.Constant(value=2)):
            return base
        case ast.BinOp(base, ast.Mult(), other) if same_code(base, other):
            return base if _is_plain(facts, base) else None
        case ast.Call(function, [base, ast.Constant(value=2)], []):
            return base if facts.library(function) in ("numpy.power", "builtins.pow") else None
    return _argument(facts, node, ["numpy.square"])


def _times_conjugate(facts: KernelFacts, node: ast.expr) -> ast.expr | None:
    """The `z` of `(z * z.conj()).real`. Only an array costs more that way."""
    is_part = isinstance(node, ast.Attribute) and node.attr == "real"
    match getattr(node, "value", None) if is_part else _argument(facts, node, ["numpy.real"]):
        case ast.BinOp(left, ast.Mult(), right) if not isinstance(
            getattr(node, "ctx", 0), ast.Store
        ):
            for z, other in ((left, right), (right, left)):
                mirrored = _argument(facts, other, _CONJUGATE)
                if mirrored and same_code(z, mirrored) and isinstance(facts.value(z), Array):
                    return z
    return None


def _argument(facts: KernelFacts, node: ast.AST | None, paths: Collection[str]) -> ast.expr | None:
    if isinstance(node, ast.Call) and not node.keywords and facts.library(node.func) in paths:
        match facts.library_call(node).arguments:
            case [only] if not isinstance(only, ast.Starred):
                return only
    return None


def _may_gain(facts: KernelFacts, z: ast.expr, square: ast.AST) -> bool:
    """And the square has the dtype of a part, which `** 2.0` may have widened."""
    value, result = facts.value(z), facts.value(square)
    if not (isinstance(value, (Array, Scalar)) and isinstance(result, (Array, Scalar))):
        return False
    if value.dtype.only not in _PARTS or result.dtype.only != _PARTS[value.dtype.only]:
        return False
    if isinstance(value, Scalar):
        return facts.is_hot(facts.statement_of(z))
    return bool(value.rank) and value.is_row_major and not facts.may_be_parallel


def _is_plain(facts: KernelFacts, node: ast.expr) -> bool:
    effects = facts.effects(node)
    return not (effects.writes or effects.ordered)


def _can_repeat(facts: KernelFacts, z: ast.expr) -> bool:
    effects = facts.effects(z)
    is_cheap = not (effects.is_observable or effects.costly or effects.allocations)
    return isinstance(z, (ast.Name, ast.Subscript)) and is_cheap


def _sum_of_squares(z: ast.expr) -> ast.expr:
    real, imag = (
        ast.BinOp(ast.Attribute(z, part, ast.Load()), ast.Pow(), ast.Constant(2))
        for part in ("real", "imag")
    )
    return ast.BinOp(real, ast.Add(), imag)


RULE = Rule(
    name="abs-squared",
    target=Target.CPU,
    propose=propose,
    summary="Under `--allow rounding`, square a complex number's parts in place of its `abs`.",
    why="""
        `abs(z)` calls `hypot`, which is slow and keeps a loop from being vectorised. The square may
        be a power, a product or `np.square`, also of a variable that holds the `abs`. For an array,
        `(z * z.conj()).real` makes a complex temporary.
    """,
    safety="""
        The number or array must have one known complex dtype, and the square that of its parts. A
        variable that holds the `abs` must be used for nothing else. An array must not be in
        Fortran order, which the result would lose.
    """,
    before="""
        @njit("float64(complex128[::1])")
        def power(z):
            total = 0.0
            for i in range(len(z)):
                total += abs(z[i]) ** 2
            return total
    """,
    after="""
        @njit("float64(complex128[::1])")
        def power(z):
            total = 0.0
            for i in range(len(z)):
                total += z[i].real ** 2 + z[i].imag ** 2
            return total
    """,
)
