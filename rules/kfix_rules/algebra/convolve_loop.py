from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions.forms import Product
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.operands import shown
from kfix.lowering.products import PRODUCT_RISK
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, with_part

_LOOPS = """
if {len}({short}) == 0 or {len}({long}) == 0:
    raise {ValueError}("convolve of an empty array")
{out} = {zeros}({len}({short}) + {len}({long}) - 1)
for {j} in {range}({len}({short})):
    {weight}, {part} = {short}[{j}], {out}[{j}:]
    for {k} in {range}({len}({long})):
        {part}[{k}] += {weight} * {long}[{k}]
"""


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not (context.may_reorder and facts.may_call(statement)) or facts.may_be_parallel:
        return
    for node in certain_expressions(statement):
        if not isinstance(node, ast.Call) or node.keywords or len(node.args) != 2:
            continue
        if facts.library_function(node.func).form is not Product.SLIDING:
            continue
        if isinstance(facts.value(node), Array) and can_go_first(facts, node):
            outer = context.parameter("outer", 0, 1)
            edits = {statement: _looped(context, statement, node, outer.value)}
            message = f"compute {shown(node)} with loops"
            yield Change(message, edits, subject=origin(node), parameter=outer, risk=PRODUCT_RISK)
        else:
            given = list(map(facts.value, node.args))
            tokens = [value.dtype.token for value in given if isinstance(value, Array)]
            need = next(filter(None, (needs.rank(context, value, 1) for value in given)), None)
            need = need or needs.dtype(context, facts.state(statement), tokens)
            yield Refusal(
                f"the operands of {shown(node)} are not known to be float64 vectors", need
            )


def _looped(context: Context, statement: ast.stmt, call: ast.Call, outer: int) -> list[ast.stmt]:
    pool, ahead, names = context.names(), list[ast.stmt](), list[str]()
    for position, argument in enumerate(call.args):
        preferred = "weights" if position == outer else "signal"
        names.append(getattr(argument, "id", None) or pool.fresh(preferred))
        ahead += [build.assign(names[-1], argument)] * (not isinstance(argument, ast.Name))
    if not all(map(context.builtin, builtins := ("len", "range", "ValueError"))):
        raise Refusal("a builtin that the loops need has another meaning here")
    out = pool.fresh("convolved")
    text = _LOOPS.format(
        short=names[outer],
        long=names[1 - outer],
        out=out,
        weight=pool.fresh("weight", "tap"),
        part=pool.fresh("shifted"),
        j=context.counter(pool, statement, "jim"),
        k=context.counter(pool, statement, "kim"),
        zeros=ast.unparse(context.library("numpy.zeros")),
        **{name: name for name in builtins},
    )
    return [*ahead, *ast.parse(text).body, with_part(statement, call, build.name(out))]


RULE = Rule(
    name="convolve-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Compute `np.convolve` with one pass over the signal for each weight.",
    why="""
        Numba calls BLAS once for every element of the result, which for a short window costs far
        more than the arithmetic. `tune` measures which of the two operands to take for the window.
    """,
    safety="Rounding must be allowed, both must be float64 vectors, and no mode may be given.",
    before="""
        @njit("float64[::1](float64[::1], float64[::1])")
        def smooth(taps, x):
            return np.convolve(taps, x)
    """,
    after="""
        @njit("float64[::1](float64[::1], float64[::1])")
        def smooth(taps, x):
            if len(taps) == 0 or len(x) == 0:
                raise ValueError("convolve of an empty array")
            convolved = np.zeros(len(taps) + len(x) - 1)
            for j in range(len(taps)):
                weight, shifted = taps[j], convolved[j:]
                for k in range(len(x)):
                    shifted[k] += weight * x[k]
            return convolved
    """,
)
