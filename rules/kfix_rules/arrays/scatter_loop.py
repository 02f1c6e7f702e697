from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions import placeholders
from kfix.facts.uses.snapshots import is_new_array
from kfix.lowering.operands import shown
from kfix.lowering.space import is_short
from kfix.lowering.store import store_target
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import in_place_of, variant
from kfix.transforms.nests import builtin_call
from kfix.transforms.sites import loaded


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    match store_target(statement), statement:
        case ast.Subscript(value=ast.Name() as base, slice=ast.Name() as index) as place, (
            ast.Assign(value=value) | ast.AugAssign(value=value)
        ):
            array, rows, source = map(facts.value, (base, index, value))
        case _:
            return
    if not (isinstance(rows, Array) and rows.rank == 1 and rows.dtype.within(dtypes.SIGNED)):
        return
    if not facts.is_hot(statement) or facts.may_be_parallel:
        return
    state = facts.state(statement)
    if not (isinstance(array, Array) and array.rank and isinstance(source, (Scalar, Array))):
        vague = source if isinstance(array, Array) and array.rank else array
        raise Refusal("the ranks of its two sides are not known", needs.rank(context, vague, 1))
    if state.may_overlap(array.memory, rows.memory) or facts.kernel.options.may_be_on(
        "boundscheck"
    ):
        need = needs.separation(context, array.memory, rows.memory)
        raise Refusal(f"{shown(index)} may change while it is used, or be checked", need)
    if not (array.dtype.within(dtypes.FLOATS) or array.dtype.is_same(source.dtype)):
        need = needs.dtype(context, state, [array.dtype.token])
        raise Refusal("what is stored may not fit the array's dtype", need)
    if isinstance(source, Array):
        if array.rank != 1 or source.rank != 1:
            raise Refusal("kfix scatters the elements of vectors only")
        if not state.are_equal(lengths := source.shape[0], rows.shape[0]):
            need = needs.equal_lengths(context, state, lengths, rows.shape[0])
            raise Refusal(f"{shown(value)} is not known to have the length of {shown(index)}", need)
    yield Change(
        f"store to {shown(place)} in a loop",
        {statement: (new := _scattered(context, statement, place, value))},
        brought_in=new[:1] * (isinstance(source, Array) or isinstance(statement, ast.AugAssign)),
    )


def _scattered(
    context: Context, statement: ast.stmt, place: ast.Subscript, value: ast.expr
) -> list[ast.stmt]:
    """Everything is read first, since an index may be repeated."""
    facts, pool = context.facts, context.names()
    array, source, rows = (facts.value(node) for node in (place.value, value, place.slice))
    assert isinstance(array, Array) and isinstance(rows, Array)
    is_vector, ahead = isinstance(source, Array), list[ast.stmt]()
    if isinstance(statement, ast.AugAssign):
        is_exact = array.dtype.only == "float64" and array.rank == 1
        is_exact &= getattr(source, "dtype", dtypes.ANY).within(dtypes.REAL)
        if not (is_exact and isinstance(statement.op, (ast.Add, ast.Sub, ast.Mult))):
            need = needs.dtype(context, facts.state(statement), [array.dtype.token])
            raise Refusal("only a float64 vector is added to or multiplied through indices", need)
        if facts.effects(value).writes:
            raise Refusal(f"{shown(value)} may write to an array")
        is_computed = is_vector and facts.effects(value).allocations
        change = placeholders.stored(value, "change") if is_computed else value
        value, is_vector = ast.BinOp(loaded(place), statement.op, change), True
    elif is_vector and not is_new_array(facts, value):
        value = build.call(ast.Attribute(value, "copy", ast.Load()))
    if is_vector or not isinstance(value, (ast.Name, ast.Constant)):
        name = pool.fresh(f"{getattr(place.value, 'id', '')}_new")
        ahead, value = [build.assign(name, value)], build.name(name)

    def store(at: ast.expr) -> ast.stmt:
        element = variant(place, slice=build.subscript(place.slice, [at]))
        new = build.assign(element, build.subscript(value, [at]) if is_vector else value)
        return in_place_of(statement, new)

    if is_vector and is_short(rows.shape):
        return [*ahead, *(store(ast.Constant(k)) for k in range(rows.shape[0].offset))]
    counter = context.counter(pool, statement, "kjim")
    every = builtin_call(context, "range", build.extent(place.slice, 0))
    return [*ahead, build.for_loop(counter, every, [store(build.name(counter))])]


RULE = Rule(
    name="scatter-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Store through an array of indices in a loop.",
    why="""
        `x[rows] = v` goes through Numba's general fancy-indexing routine, and `x[rows] += v` also
        allocates the elements that it reads.
    """,
    safety="""
        The indices must be a signed vector that the store cannot change. All values are computed
        before any is stored, so of a repeated index the last wins, as it does in NumPy.
    """,
    before="""
        @njit("float64[::1](int64[::1], int64)")
        def clamp(fixed, steps):
            x = np.zeros(100)
            for step in range(steps):
                x[step % 100] += 1.0
                x[fixed] = 0.0
            return x
    """,
    after="""
        @njit("float64[::1](int64[::1], int64)")
        def clamp(fixed, steps):
            x = np.zeros(100)
            for step in range(steps):
                x[step % 100] += 1.0
                for k in range(fixed.shape[0]):
                    x[fixed[k]] = 0.0
            return x
    """,
)
