from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.uses.single_precision import narrowing
from kfix.rule import Advice, Change, Rule
from kfix.syntax.tree import own_nodes, walk_statements
from kfix.transforms.sites import cast, replaced

_RISK = "the error of a float32 sum grows with its length, to 1% at 1e7 terms"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, settings = context.facts, context.settings
    if not isinstance(statement, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        return
    is_allowed = "rounding" in settings.allow
    if not (is_allowed or facts.kernel.options.target is Target.CUDA):
        return  # on a CPU it gains too seldom to be worth a hint
    if (analysis := narrowing(facts, settings.is_measured, True)) is None:
        return
    stored = (n for n in own_nodes(statement) if isinstance(n, ast.Name))
    for name in (node for node in stored if isinstance(node.ctx, ast.Store)):
        if (variable := analysis.accumulator(name)) is None:
            continue
        places = set(map(facts.statement_of, variable))
        numbers = {
            place: found
            for place in walk_statements(facts.function.body)
            if place in places and (found := analysis.numbers_in(place))
        }
        if next(iter(numbers), None) is not statement:
            continue
        if not is_allowed:
            raise Advice(
                f"`{name.id}` is float64 in float32 arithmetic; "
                "`kfix tune --allow rounding` could narrow it"
            )
        edits = {
            place: [replaced(place, {number: cast(context, "float32", number) for number in found})]
            for place, found in numbers.items()
        }
        yield Change(f"keep `{name.id}` in float32", edits, risk=_RISK)
        return


RULE = Rule(
    name="float32-accumulator",
    target=None,
    propose=propose,
    summary="Under `tune --allow rounding`, keep an accumulator of float32 values in float32.",
    why="""
        After `total = 0` or `total = 0.0`, every iteration converts its float32 term and adds in
        float64. So does a variable that is updated with a constant, as in `x = 0.9 * x + v`.
    """,
    safety="""
        All that the variable is given must be float32 or a plain number, and it may reach nothing
        but float32 arrays, casts to float32 and ordering comparisons. Rounding errors now add up
        over the iterations, so only `kfix tune` does this, and only within its tolerance.
    """,
    before="""
        @njit("void(f4[:, ::1], f4[::1])")
        def row_sums(x, out):
            for i in range(x.shape[0]):
                total = 0
                for j in range(x.shape[1]):
                    total += x[i, j]
                out[i] = total
    """,
    after="""
        @njit("void(f4[:, ::1], f4[::1])")
        def row_sums(x, out):
            for i in range(x.shape[0]):
                total = np.float32(0)
                for j in range(x.shape[1]):
                    total += x[i, j]
                out[i] = total
    """,
    may_lose=True,
)
