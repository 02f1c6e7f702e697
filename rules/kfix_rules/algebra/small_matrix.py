from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions import placeholders
from kfix.facts.functions.forms import Solve
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.escape import is_read_as_value
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.operands import shown
from kfix.lowering.products import factors_of
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, with_part

_RISK = "more digits near a singular matrix, and it raises if the determinant is out of range"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if "rounding" not in context.settings.allow or not facts.is_hot(statement):
        return
    for node in certain_expressions(statement) if facts.may_call(statement) else ():
        if not isinstance(node, ast.Call) or node.keywords or not node.args:
            continue
        form, given = facts.library_function(node.func).form, list(map(facts.value, node.args))
        arrays = [a for a in given if isinstance(a, Array) and a.dtype.only == "float64"]
        if not isinstance(form, Solve) or len(arrays) != 1 + (form is Solve.SYSTEM) != len(given):
            continue
        sides = {length.constant for array in arrays for length in array.shape}
        if form is Solve.SYSTEM and getattr(given[-1], "rank", None) not in (1, None):
            continue  # its solution is a matrix in Fortran order
        if len(arrays) < len(given) or arrays[0].rank != 2 or sides not in ({2}, {3}):
            yield Refusal(f"{shown(node.args[0])} is not known to be float64, and 2 by 2 or 3 by 3")
        elif facts.may_be_parallel or any(facts.program.inherited(facts.kernel, "fastmath")):
            yield Refusal("under `parallel` or `fastmath`, a singular matrix might go unnoticed")
        elif form is Solve.INVERSE and _shows_order(facts, node):
            yield Refusal(f"{shown(node)} is in Fortran order, which its uses may depend on")
        elif can_go_first(facts, node) and not facts.effects(node).writes:
            new = _by_cofactors(context, statement, node, form, arrays[0].shape[0].offset)
            message = f"compute {shown(node)} by cofactors"
            yield Change(message, {statement: new}, subject=origin(node), risk=_RISK)


def _shows_order(facts: KernelFacts, matrix: ast.expr) -> bool:
    """It does not to a product, a subscript for one element, or a store into another array."""
    match parent := facts.parents[matrix]:
        case ast.Assign(targets=[ast.Name() as name]):
            web = facts.flow.web(name)
            is_alone = web.definitions == [name] and not web.includes_parameter
            return not is_alone or any(_shows_order(facts, read) for read in web.reads)
        case ast.Assign(targets=[ast.Subscript(value=base)]):
            return not isinstance(facts.value(base), Array)
        case ast.AugAssign(value=value):
            return value is not matrix
        case ast.Subscript(value=base) if base is matrix:
            return not (isinstance(facts.value(parent), Scalar) or _is_row_of_values(facts, parent))
        case ast.expr() if factors_of(facts, parent):
            return False
        case ast.BinOp() | ast.UnaryOp() | ast.Attribute(attr="T"):
            return _shows_order(facts, parent)
    return True


def _is_row_of_values(facts: KernelFacts, row: ast.Subscript) -> bool:
    """Whether a row is contiguous matters to nothing that only reads its elements."""
    return getattr(facts.value(row), "rank", None) == 1 and is_read_as_value(facts, row)


def _by_cofactors(
    context: Context, statement: ast.stmt, call: ast.Call, form: Solve, side: int
) -> list[ast.stmt]:
    pool, ahead, names = context.names(), list[ast.stmt](), list[str]()
    for argument, preferred in zip(call.args, ("matrix", "known"), strict=False):
        names.append(getattr(argument, "id", None) or pool.fresh(preferred))
        ahead += [build.assign(names[-1], argument)] * (not isinstance(argument, ast.Name))
    matrix, det = (
        names[0],
        pool.fresh(f"det_{names[0]}" if len(names[0]) < 3 else "det", "determinant"),
    )
    factors = (f"{matrix}[0, {k}] * ({_cofactor(matrix, side, 0, k)})" for k in range(side))
    formula = " + ".join(factors) if side == 3 else _minor(matrix, 0, 0, 1, 1)
    isfinite, array, error = (
        ast.unparse(context.library(f"numpy.{name}"))
        for name in ("isfinite", "array", "linalg.LinAlgError")
    )
    test, words = f"not {isfinite}({det})", "is not finite"
    if form is not Solve.DETERMINANT:
        test, words = f"{det} == 0 or {test}", "is singular or not finite"
    failure = build.call(build.expression(error), ast.Constant(f"{matrix} {words}"))
    ahead.append(build.assign(det, build.expression(formula)))
    ahead.append(ast.If(build.expression(test), [ast.Raise(failure, None)], []))
    if form is Solve.SYSTEM:
        finite = " and ".join(f"{isfinite}({names[1]}[{k}])" for k in range(side))
        failure = build.call(build.expression(error), ast.Constant(f"{names[1]} is not finite"))
        ahead.append(ast.If(build.expression(f"not ({finite})"), [ast.Raise(failure, None)], []))
    new: ast.expr = build.name(det)
    if form is not Solve.DETERMINANT:
        rows = [[f"({_cofactor(matrix, side, j, i)})" for j in range(side)] for i in range(side)]
        listed = ", ".join(f"[{', '.join(f'{item} / {det}' for item in row)}]" for row in rows)
        inverse = pool.fresh(f"{matrix}_inv")
        ahead.append(build.assign(inverse, build.expression(f"{array}([{listed}])")))
        new = build.name(inverse)
    if form is Solve.SYSTEM:
        new = placeholders.stored(ast.BinOp(new, ast.MatMult(), build.name(names[1])), "solution")
    return [*ahead, with_part(statement, call, new)]


def _cofactor(matrix: str, side: int, row: int, column: int) -> str:
    if side == 2:
        return f"{'-' * ((row + column) % 2)}{matrix}[{1 - row}, {1 - column}]"
    return _minor(matrix, (row + 1) % 3, (column + 1) % 3, (row + 2) % 3, (column + 2) % 3)


def _minor(m: str, i: int, j: int, k: int, n: int) -> str:
    return f"{m}[{i}, {j}] * {m}[{k}, {n}] - {m}[{i}, {n}] * {m}[{k}, {j}]"


RULE = Rule(
    name="small-matrix",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Under `--allow rounding`, write out `det`, `inv` and `solve` up to 3 by 3.",
    why="LAPACK's copies, pivots and checks cost many times the arithmetic of so small a matrix.",
    safety="""
        The matrix must be float64. Cofactors do not pivot, so they lose more digits on a matrix
        that is nearly singular. `LinAlgError` is raised where the determinant is not finite, and
        for `inv` and `solve` where it is zero; LAPACK tests the entries and the pivots instead. So
        entries beyond about 1e100, or all below 1e-100, raise too. Numba's inverse is in Fortran
        order, so only uses that cannot tell are served.
    """,
    before="""
        @njit("float64(float64[:, :, ::1])")
        def area(maps):
            assert maps.shape[1] == maps.shape[2] == 2
            total = 0.0
            for n in range(len(maps)):
                J = maps[n]
                total += np.linalg.det(J)
            return total
    """,
    after="""
        @njit("float64(float64[:, :, ::1])")
        def area(maps):
            assert maps.shape[1] == maps.shape[2] == 2
            total = 0.0
            for n in range(len(maps)):
                J = maps[n]
                det_J = J[0, 0] * J[1, 1] - J[0, 1] * J[1, 0]
                if not np.isfinite(det_J):
                    raise np.linalg.LinAlgError("J is not finite")
                total += det_J
            return total
    """,
)
