from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.values import Array, Scalar, integer_of, may_be_record
from kfix.facts.functions.forms import Fill, Generate
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.ranges import Iterations
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import index_items, parameters
from kfix.transforms.nests import refuse_under_boundscheck
from kfix_rules.loops.rolling_rows.rolling import Rolling
from kfix_rules.loops.rolling_rows.window import Window


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if facts.may_be_parallel or not (body := _long_loop(facts, statement)):
        return
    block = facts.block_of(statement)
    for made in block[: block.index(statement)]:
        match made:
            case ast.Assign([ast.Name(id=name)], ast.Call(args=[ast.Tuple(), *_]) as call):
                array, form = facts.value(call), facts.library_function(call.func).form
            case _:
                continue
        is_table = isinstance(array, Array) and array.rank == 2 and not array.shape[0].constant
        if is_table and (isinstance(form, Fill) or form is Generate.UNSET):
            if _only_feeds_itself(body, name):
                assert isinstance(array, Array)
                try:
                    yield _rolled(context, body, made, array)
                except Refusal as refusal:
                    yield refusal


def _long_loop(facts: KernelFacts, statement: ast.stmt) -> LoopBody | None:
    """One that counts up or down in steps of 1."""
    if body := counting_loop(facts, statement):
        return None if body.is_short else body
    match statement, facts.iterations(statement):
        case ast.For(ast.Name(), orelse=[]) as loop, Iterations(step=Affine(constant=-1)) as turns:
            return LoopBody(facts, loop) if turns.count is None else None
    return None


def _only_feeds_itself(body: LoopBody, name: str) -> bool:
    """Whether the loop writes its rows in turn, and nothing takes the table as a whole."""
    facts = body.facts
    uses = [facts.parents[m] for m in facts.flow.mentions[name] if isinstance(m.ctx, ast.Load)]
    stores = (n for n in uses if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    rows = (integer_of(facts.value(index_items(n)[0])) for n in stores if n in body.nodes)
    is_walked = any(row and (row - body.counter.value).constant is not None for row in rows)
    is_own = name not in parameters(facts.function)
    return is_own and is_walked and all(isinstance(use, ast.Subscript) for use in uses)


def _rolled(context: Context, body: LoopBody, made: ast.Assign, array: Array) -> Change:
    facts, loop, call = context.facts, body.loop, made.value
    assert isinstance(call, ast.Call)
    shape = call.args[0]
    assert isinstance(shape, ast.Tuple)
    name = ast.unparse(made.targets[0])
    refuse_under_boundscheck(context)
    if not (body.is_transparent and is_confined(facts, loop) and facts.is_plain_local(name)):
        raise Refusal("it is not known to be a plain loop over a range")
    if may_be_record(Scalar(array.dtype)):
        raise Refusal(f"the elements of `{name}` may be records")
    if body.leaves_by(ast.Break) or facts.effects(shape.elts[0]).is_observable:
        raise Refusal("the loop may end early")
    if not facts.state(made).is_nonnegative(array.shape[0]):
        reason = f"the number of rows of `{name}` may be negative"
        raise needs.not_negative(context, facts.state(made), [array.shape[0]], reason)
    window = Window(context, body, made, array)
    edits = Rolling(context, body, window).edits(made, call, shape)
    return Change(f"keep only {window.size} rows of `{name}`", edits, subject=name)


RULE = Rule(
    name="rolling-rows",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Keep only the last rows of a local table, if each row is made from those just before.",
    why="""
        A table for dynamic programming takes memory for all its rows, and the time to fault its
        pages in. Two or three rows that take turns stay in the cache.
    """,
    safety="""
        The loop may run up or down the rows. It must keep no view of one, and only the last that
        it writes may be used afterwards. Each new row gets the table's first value, and any element
        that a plain loop over the rows set earlier.
    """,
    before="""
        @njit("float64(float64[::1], float64[::1])")
        def common(a, b):
            n, m = len(a), len(b)
            runs = np.zeros((n + 1, m + 1))
            for i in range(1, n + 1):
                for j in range(1, m + 1):
                    step = runs[i - 1, j - 1] + (a[i - 1] == b[j - 1])
                    runs[i, j] = max(step, runs[i - 1, j], runs[i, j - 1])
            return runs[n, m]
    """,
    after="""
        @njit("float64(float64[::1], float64[::1])")
        def common(a, b):
            n, m = len(a), len(b)
            runs = np.zeros((2, m + 1))
            for i in range(1, n + 1):
                row = i % 2
                previous = (i - 1) % 2
                runs[row, :] = 0
                for j in range(1, m + 1):
                    step = runs[previous, j - 1] + (a[i - 1] == b[j - 1])
                    runs[row, j] = max(step, runs[previous, j], runs[row, j - 1])
            return runs[n % 2, m]
    """,
)
