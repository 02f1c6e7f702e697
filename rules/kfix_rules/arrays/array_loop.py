from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.buffers import dtype_code, empty_like
from kfix.lowering.folding import folded
from kfix.lowering.reader import Reader
from kfix.lowering.terms import ViewTerm
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import in_place_of, names_in, variant, walk


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    match statement:
        case ast.Return(value=ast.expr() as value):
            target = None
        case ast.Assign(targets=[ast.Name(id=target)], value=value) if facts.is_plain_local(target):
            pass
        case _:
            return
    array = facts.value(value)
    if not isinstance(array, Array) or facts.is_spread_over_threads(statement):
        return
    if placeholders.is_placeholder(value) or not _has_temporary(facts, value):
        return
    if isinstance(Reader(context, statement, fills=value).read(value, 1), ViewTerm):
        raise Refusal("it is made by a function that kfix cannot write element by element")
    if (buffer := empty_like(context, facts.state(statement), array)) is None:
        is_open = dtype_code(context, facts.state(statement), array) is None
        if is_open and not facts.may_be_parallel and (whole := folded(context, statement, value)):
            yield Change(
                "compute it in one expression", {statement: [variant(statement, value=whole)]}
            )
            return
        raise Refusal("the shape, dtype or memory order of the result is not known")
    is_free = target and target not in names_in(value, buffer)
    name = target if target and is_free else context.names().fresh("out", "result")
    filled = variant(build.subscript(build.name(name), [ast.Slice()]), ctx=ast.Store())
    fill = in_place_of(statement, build.assign(filled, value))
    last = [] if is_free else [variant(statement, value=build.name(name), origin=None)]
    yield Change(
        f"fill `{name}` in one loop", {statement: [build.assign(name, buffer), fill, *last]}
    )


def _has_temporary(facts: KernelFacts, value: ast.expr) -> bool:
    """Numba fuses operators by itself, but not across a name or a call such as `np.clip`."""
    calls = (n for n in walk(value) if isinstance(n, ast.Call) and n is not value)
    return any(map(placeholders.is_placeholder, walk(value))) or any(
        facts.library_function(call.func).is_worth_fusing and isinstance(facts.value(call), Array)
        for call in calls
    )


RULE = Rule(
    name="array-loop",
    target=Target.CPU,
    propose=propose,
    summary="Fill the array at the end of a chain of temporaries in one loop.",
    why="""
        Each named step of a whole-array calculation is one more allocation and one more pass over
        memory. Once fuse-temporary has folded them together, only the result needs an array.
        The same holds for `np.round`, `np.clip`, `np.diff` and `np.roll` within an expression.
    """,
    safety="""
        The result's shape and dtype must be known, and it must not be in Fortran order. The loop
        is element-loop's, with its conditions. Where the dtype depends on the type of a scalar, the
        steps become one array expression instead, if storing them rounds nothing for any type.
    """,
    before="""
        @njit("float64[::1](float64[::1])")
        def bump(x):
            u = x - 1.0
            return 1.0 - u * u
    """,
    after="""
        @njit("float64[::1](float64[::1])")
        def bump(x):
            out = np.empty(x.shape[0])
            for k in range(out.shape[0]):
                u = x[k] - 1.0
                out[k] = 1.0 - u * u
            return out
    """,
)
