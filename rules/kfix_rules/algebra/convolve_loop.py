from __future__ import annotations

import ast
from collections.abc import Iterator
from math import inf

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions.forms import Product
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.operands import shown
from kfix.lowering.products import PRODUCT_RISK
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, with_part

_DEFAULT_MODES: dict[object, str] = {Product.SLIDING: "full", Product.LAGGED: "valid"}
_CHECK = """
if len({short}) == 0 or len({long}) == 0:
    raise ValueError("{verb} of an empty array")
"""
_FULL = """
{out} = {zeros}(len({short}) + len({long}) - 1)
for {j} in range(len({short})):
    {weight}, {part} = {short}[{j}], {out}[{j}:]
    for {k} in range(len({long})):
        {part}[{k}] += {weight} * {long}[{k}]
"""
_TRIMMED = """
{skip} = {start}
{out} = {zeros}({length})
for {j} in range(len({short})):
    {weight} = {short}[{j}]
    {part}, {source} = {out}[max({j} - {skip}, 0):], {long}[max({skip} - {j}, 0):]
    for {k} in range(min(len({part}), len({source}))):
        {part}[{k}] += {weight} * {source}[{k}]
"""


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not (context.may_reorder and facts.may_call(statement)) or facts.may_be_parallel:
        return
    for node in certain_expressions(statement):
        if not isinstance(node, ast.Call) or not (mode := _mode(facts, node)):
            continue
        given = list(map(facts.value, node.args[:2]))
        arrays = [value for value in given if isinstance(value, Array)]
        if [(a.rank, a.dtype.only) for a in arrays] != [(1, "float64")] * 2:
            need = next(filter(None, (needs.rank(context, value, 1) for value in given)), None)
            tokens = [array.dtype.token for array in arrays]
            need = need or needs.dtype(context, facts.state(statement), tokens)
            yield Refusal(
                f"the operands of {shown(node)} are not known to be float64 vectors", need
            )
        elif can_go_first(facts, node):
            window = _likely_window(arrays, mode)
            outer = context.parameter("outer", window, 1 - window)
            edits = {statement: _looped(context, statement, node, mode, outer.value)}
            message = f"compute {shown(node)} with loops"
            yield Change(message, edits, subject=origin(node), parameter=outer, risk=PRODUCT_RISK)


def _mode(facts: KernelFacts, node: ast.Call) -> str | None:
    """Of a convolution or a correlation, if it is written out or left at its default."""
    default = _DEFAULT_MODES.get(facts.library_function(node.func).form)
    if not default or len(node.args) < 2 or not (call := facts.library_call(node)).fits:
        return None
    match call.get("mode"):
        case None:
            return default
        case ast.Constant(value="full" | "same" | "valid" as mode):
            return mode
    return None


def _likely_window(operands: list[Array], mode: str) -> int:
    first, second = (operand.shape[0].constant or inf for operand in operands)
    return int(mode != "full" if first == second else second < first)


def _looped(
    context: Context, statement: ast.stmt, call: ast.Call, mode: str, outer: int
) -> list[ast.stmt]:
    if not all(map(context.builtin, ("len", "range", "min", "max", "ValueError"))):
        raise Refusal("a builtin that the loops need has another meaning here")
    pool, ahead, names = context.names(), list[ast.stmt](), list[str]()
    operands = call.args[:2]
    if is_lagged := context.facts.library_function(call.func).form is Product.LAGGED:
        operands[1] = build.subscript(
            operands[1], [ast.Slice(step=ast.parse("-1", mode="eval").body)]
        )
    for position, argument in enumerate(operands):
        preferred = "weights" if position == outer else "signal"
        names.append(getattr(argument, "id", None) or pool.fresh(preferred))
        ahead += [build.assign(names[-1], argument)] * (not isinstance(argument, ast.Name))
    a, v = (f"len({name})" for name in names)
    start, length = f"min({a}, {v}) - 1", f"max({a}, {v}) - min({a}, {v}) + 1"
    if mode == "same":  # a correlation by the longer operand is centred from the other end
        start = f"({v} - 1) // 2 if {v} <= {a} else {a} // 2" if is_lagged else f"({start}) // 2"
        length = f"max({a}, {v})"
    out = pool.fresh("correlated" if is_lagged else "convolved")
    text = (_CHECK + (_FULL if mode == "full" else _TRIMMED)).format(
        verb="correlate" if is_lagged else "convolve",
        short=names[outer],
        long=names[1 - outer],
        out=out,
        start=start,
        length=length,
        skip=pool.fresh("skipped"),
        weight=pool.fresh("weight", "tap"),
        part=pool.fresh("shifted"),
        source=pool.fresh("source"),
        j=context.counter(pool, statement, "jim"),
        k=context.counter(pool, statement, "kim"),
        zeros=ast.unparse(context.library("numpy.zeros")),
    )
    return [*ahead, *ast.parse(text).body, with_part(statement, call, build.name(out))]


RULE = Rule(
    name="convolve-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Compute `np.convolve` or `np.correlate` with one pass for each weight.",
    why="""
        Numba calls BLAS once for every element of the result, which for a short window costs far
        more than the arithmetic. `tune` measures which of the two operands to take for the window.
    """,
    safety="Rounding must be allowed, both must be float64 vectors, and a mode must be a literal.",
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
