from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import UNSET, Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Callee, Library, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.chains import innermost_long_loops, is_chain, is_plain_sum
from kfix.facts.loops.invariants import calls_out
from kfix.facts.loops.nest import Nest
from kfix.facts.uses.float_flow import assigned
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import LOOPS, same_code, walk
from kfix.transforms.options import has_option, with_option

_NUMBAS_OWN = ("builtins.", "numpy.", "math.", "cmath.", "method.", "numba.", "kfix.")


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if "rounding" not in context.settings.allow or not isinstance(statement, LOOPS):
        return
    if has_option(facts.function, "fastmath") or calls_out(facts, statement):
        return
    nest = Nest(facts, statement)
    if innermost_long_loops(facts, [statement]) != [statement] or nest.effects.raises:
        return
    if not (nest.carried and is_chain(nest) and is_plain_sum(nest)):
        return
    if facts.program.inherited(facts.kernel, "fastmath") != {False}:
        raise Refusal("it may inherit `fastmath` from a caller")
    if not all(_is_known_call(facts, node) for s in facts.function.body for node in walk(s)):
        raise Refusal("a function that it calls could inherit the option")
    called = (v.kernel for v in map(facts.value, facts.parents) if isinstance(v, Callee))
    for callee in called:
        if callee.options.flag("fastmath") is UNSET or callee.options.may_be_on("inline"):
            raise Refusal(f"`{callee.name}` would inherit the option")
    if undone := _cancelling(facts):
        raise Refusal(f"`{ast.unparse(undone)[:48]}` measures a rounding error, and would become 0")
    yield Change(
        'add `fastmath={"reassoc"}`, so that the sum vectorises',
        {},
        decorators=with_option(context, "fastmath", ast.Set([ast.Constant("reassoc")])),
        risk="the kernel's sums and products may be taken in another order",
    )


def _is_known_call(facts: KernelFacts, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or isinstance(facts.statement_of(node), ast.Raise):
        return True
    called = facts.value(node.func)
    if isinstance(called, Callee):
        return called.kernel in facts.program.callees(facts.kernel)
    return isinstance(called, Library) and called.path.startswith(_NUMBAS_OWN)


def _cancelling(facts: KernelFacts) -> ast.expr | None:
    """A difference such as the `(total + x) - total` of a compensated sum."""
    for node in walk(facts.function):
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub)):
            value = facts.value(node)
            if not (isinstance(value, Scalar) and value.dtype.within(dtypes.WHOLE)):
                terms = _terms(facts, node, 1, depth=1)
                if any(m == -n and same_code(a, b) for a, m in terms for b, n in terms):
                    return node
    return None


def _terms(facts: KernelFacts, node: ast.expr, sign: int, depth: int) -> list[tuple[ast.expr, int]]:
    """With their signs, and with those of the sum that a variable was just given."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
            flipped = -sign if isinstance(op, ast.Sub) else sign
            return _terms(facts, left, sign, depth) + _terms(facts, right, flipped, depth)
        case ast.Name() if depth:
            match [assigned(facts, each) for each in facts.flow.definitions_seen(node)]:
                case [ast.BinOp() as source]:
                    return [(node, sign), *_terms(facts, source, sign, depth - 1)]
    return [(node, sign)]


RULE = Rule(
    name="reassociate-sum",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    sets_options=True,
    summary='Add `fastmath={"reassoc"}` to a kernel whose innermost loop is a float sum.',
    why="""
        LLVM vectorises a sum only if it may change the order of the additions. This one flag allows
        that, and keeps infinities and NaNs. `tune` prefers an exact rewrite that is as fast.
    """,
    safety="""
        It needs `--allow rounding`, and applies to all of the kernel's arithmetic. A callee
        inherits `fastmath`, so each must set its own. A kernel that subtracts a term from a sum
        that has it, as compensated summation does, is left alone.
    """,
    before="""
        @njit("float64(float64[::1])")
        def power(x):
            total = 0.0
            for i in range(x.shape[0]):
                total += x[i] * x[i]
            return total
    """,
    after="""
        @njit("float64(float64[::1])", fastmath={"reassoc"})
        def power(x):
            total = 0.0
            for i in range(x.shape[0]):
                total += x[i] * x[i]
            return total
    """,
)
