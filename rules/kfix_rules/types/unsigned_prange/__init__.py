from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping

from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET, Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Callee, Scalar, Value, literal
from kfix.facts.infer.calls import local_names, match_arguments
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import LOOPS, names_in, origin, variant, walk, walk_statements, with_part
from kfix_rules.types.unsigned_prange.signed_twin import signed_twin
from kfix_rules.types.unsigned_prange.whole_numbers import assigned

_Lookup = Callable[[str], Value | None]


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts, iterations = context.facts, context.facts.iterations(statement)
    if not (iterations and iterations.parallel and facts.may_be_parallel):
        return
    assert isinstance(statement, ast.For)
    index = facts.value(statement.target)
    if not (isinstance(index, Scalar) and index.dtype.options & dtypes.UNSIGNED):
        return
    for read in facts.flow.reads_of(statement.target):
        if place := _becomes_float(facts, read):
            if context.settings.is_measured and isinstance(call := facts.parents[read], ast.Call):
                try:
                    yield _to_twin(context, call, read)
                except Refusal as refusal:
                    yield Refusal(f"the helper gets no signed twin: {refusal.reason}")
            yield Advice(
                f"`{read.id}` is unsigned in a `prange`, so {place} becomes a float; "
                f"`np.int64({read.id})` keeps it whole"
            )


def _to_twin(context: Context, call: ast.Call, index: ast.Name) -> Change:
    facts, callee = context.facts, context.facts.value(call.func)
    assert isinstance(callee, Callee)
    twin = signed_twin(context, call, callee.kernel, call.args.index(index))
    statement = facts.statement_of(call)
    new = with_part(statement, call, variant(call, func=build.name(twin)))
    message = f"call a twin of `{callee.kernel.name}` that counts in integers"
    return Change(message, {statement: [new]}, subject=origin(call))


def _becomes_float(facts: KernelFacts, read: ast.Name) -> str | None:
    """The variable that starts as the index, and is then given a signed result."""
    match facts.parents[read]:
        case ast.Assign(targets=[ast.Name(id=name)]) as copy:
            known = _lookup(facts, facts.kernel, facts.readable(facts.state(copy)))
            return f"`{name}`" if _is_updated(facts.function, name, known) else None
        case ast.Call() as call if isinstance(callee := facts.value(call.func), Callee):
            function = facts.program.current(callee.kernel)
            keywords = {keyword.arg or "": keyword.value for keyword in call.keywords}
            passed, _ = match_arguments(function, call.args, keywords) or ({}, {})
            names = {name for name, argument in passed.items() if argument is read}
            copies = (n for n in walk(function) if isinstance(n, ast.Assign))
            names |= names_in(*(n for n in copies if getattr(n.value, "id", None) in names))
            if callee.kernel.options.signatures is UNSET and not is_twin(callee.kernel):
                given = {name: facts.value(argument) for name, argument in passed.items()}
                known = _lookup(facts, callee.kernel, given)
                for name in sorted(name for name in names if _is_updated(function, name, known)):
                    return f"`{name}` in `{callee.kernel.name}`"
    return None


def _is_updated(function: ast.FunctionDef, name: str, value_of: _Lookup) -> bool:
    """In a loop, by integer arithmetic with a signed operand, which gives an int64."""
    loops = (node for node in walk(function) if isinstance(node, LOOPS))
    updates = (pair for loop in loops for s in walk_statements(loop.body) for pair in assigned(s))
    for value in (value for target, value in updates if target == name):
        types = [o.dtype for o in _operands(value, value_of) if isinstance(o, Scalar)]
        is_signed = any(dtype.within(dtypes.SIGNED) for dtype in types)
        if is_signed and not any(dtype.within(dtypes.INEXACT) for dtype in types):
            return True
    return False


def _operands(node: ast.expr, value_of: _Lookup) -> list[Value | None]:
    match node:
        case ast.BinOp(op=ast.Div()):
            return [literal(1.0)]
        case ast.BinOp(left, op, right) if not isinstance(op, (ast.RShift, ast.LShift)):
            return [*_operands(left, value_of), *_operands(right, value_of)]
        case ast.IfExp(_, first, second):
            return [*_operands(first, value_of), *_operands(second, value_of)]
        case ast.Call(func=ast.Name(id="int")):
            return [literal(1)]
        case ast.Constant(int(number) | float(number)):
            return [literal(number)]
    return [value_of(node.id)] if isinstance(node, ast.Name) else []


def _lookup(facts: KernelFacts, kernel: Kernel, given: Mapping[str, Value | None]) -> _Lookup:
    """The values that are `given`, and those of the globals."""
    local, scope = local_names(facts.program.current(kernel)), kernel.scope.for_functions
    return lambda name: (
        given.get(name) if name in local else facts.program.global_value(name, scope, facts.entry)
    )


RULE = Rule(
    name="unsigned-prange",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Keep an integer from becoming a float because it starts as a `prange` index.",
    why="""
        That index is a uint64, and arithmetic on it gives an int64. A variable that holds both is a
        float64, on which `%` and `//` take tens of times as long.
    """,
    safety="""
        Beyond 2**53 the float rounds where an integer would not, so a plain cast is only a hint.
        `tune` gives the helper a twin that counts in int64, and that starts again in the helper
        itself once a variable is large enough for anything to round. The helper must write
        nothing, and use the number only in `+`, `-`, `*`, `//`, `%`, comparisons and its result.
    """,
    before="""
        @njit
        def digits(value):
            count = 0
            while value > 0:
                value //= 10
                count += 1
            return count


        @njit(parallel=True)
        def lengths(out):
            for n in prange(out.shape[0]):
                out[n] = digits(n)
    """,
    after="""
        @njit
        def digits(value):
            count = 0
            while value > 0:
                value //= 10
                count += 1
            return count


        # A faster copy of `digits`, for this file. Keep the two in step.
        @njit
        def _digits(first_value):
            value = np.int64(first_value)
            if value > 2**53:
                return digits(first_value)
            count = 0
            while value > 0:
                value //= 10
                count += 1
            return count


        @njit(parallel=True)
        def lengths(out):
            for n in prange(out.shape[0]):
                out[n] = _digits(n)
    """,
)
