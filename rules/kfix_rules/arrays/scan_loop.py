from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array
from kfix.facts.functions.forms import Fold, Scan
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.buffers import buffer_for, empty_like
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.loops import Loops
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import is_worth_hoisting, views_in
from kfix.lowering.terms import Position
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, variant, walk


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not facts.is_hot(statement) or facts.may_be_parallel or not facts.may_call(statement):
        return
    for node in certain_expressions(statement):
        if isinstance(node, ast.Call) and can_go_first(facts, node):
            call = facts.library_call(node)
            if isinstance(form := call.function.form, Scan) and call.sole_argument:
                try:
                    yield _looped(Reader(context, statement), node, call.sole_argument, form)
                except Refusal as refusal:
                    yield refusal


def _looped(
    reader: Reader, node: ast.Call, operand: ast.expr, form: Scan, in_use: Sequence[str] = ()
) -> Change:
    context, statement, writer = reader.context, reader.statement, reader.writer
    source, result = reader.known_array(operand, 1), reader.value(node)
    if source.rank != 1 or source.dtype.only != "float64" or not isinstance(result, Array):
        need = needs.dtype(context, reader.state, [source.dtype.token])
        raise Refusal(f"{shown(operand)} is not known to be a float64 vector", need)
    term = reader.read(operand, 1)
    ensure_exact(reader, term)
    if term.must_unroll or (empty := empty_like(context, reader.state, result)) is None:
        raise Refusal("its length cannot be written with the variables at hand")
    name, first, rest = buffer_for(context, writer.names, node, empty, [form.label], in_use)
    loops = Loops(writer, source.shape, views_in(term))
    setup = bind(
        reader.operands,
        writer.names,
        lambda o: o.effects.is_observable or is_worth_hoisting(o, source.shape),
    )
    running = writer.names.fresh("running", "so_far")
    start, op = (0.0, ast.Add()) if form.fold is Fold.ADD else (1.0, ast.Mult())

    def body(at: list[Position]) -> list[ast.stmt]:
        counter = [(build.name(at[0].variable), 1)] if at[0].variable else []
        index = writer.writer.sum(counter, at[0].offset)
        assert index
        place = variant(build.subscript(build.name(name), [index]), ctx=ast.Store())
        step = ast.AugAssign(build.stored(running), op, term.element(writer, at))
        return [step, build.assign(place, build.name(running))]

    (loop,) = loops.around(body)
    if sum(getattr(part, "id", None) == name for part in walk(loop)) > 1 and not in_use:
        # The loop reaches an operand or a length through what the target held before.
        return _looped(Reader(context, statement), node, operand, form, [name])
    new = [*setup, first, build.assign(running, ast.Constant(start)), loop, *rest]
    message = f"compute `{form.label}` in a loop"
    return Change(
        message, {statement: new}, brought_in=[first], subject=origin(node), risk=writer.risk
    )


RULE = Rule(
    name="scan-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Compute `cumsum` or `cumprod` into a buffer.",
    why="""
        `np.cumsum(p / total)` in a loop allocates twice on every iteration. The step is kept only
        if the buffer then leaves the loop.
    """,
    safety="The operand must be a float64 vector. The loop keeps Numba's start and order.",
    before="""
        @njit("int64[::1](float64[:, ::1], float64)")
        def quantiles(shares, level):
            found = np.empty(len(shares), np.int64)
            for i in range(len(shares)):
                ends = np.cumsum(shares[i])
                found[i] = np.searchsorted(ends, level)
            return found
    """,
    after="""
        @njit("int64[::1](float64[:, ::1], float64)")
        def quantiles(shares, level):
            found = np.empty(len(shares), np.int64)
            ends = np.empty(shares.shape[1])
            for i in range(len(shares)):
                running = 0.0
                for k in range(shares.shape[1]):
                    running += shares[i, k]
                    ends[k] = running
                found[i] = np.searchsorted(ends, level)
            return found
    """,
)
