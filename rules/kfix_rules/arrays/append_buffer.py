from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.buffers import dtype_code
from kfix.lowering.temporaries import allocated_name
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import Edits, blocks, in_place_of, names_in, variant, walk


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    match statement:
        case ast.Assign(
            targets=[ast.Name() as target],
            value=ast.Call(args=[ast.Name() as old, item], keywords=[]) as call,
        ):
            if (
                facts.library(call.func) != "numpy.append"
                or old.id != target.id
                or facts.may_be_parallel
            ):
                return
        case _:
            return
    name = target.id
    around = (o for o in facts.loops_around(statement) if _mentions(o, name) == 2)
    loops = [loop for loop in around if not facts.threads.would_leave(statement, loop)]
    if (
        not loops
        or not facts.is_plain_local(name)
        or not _is_new_on_entry(facts, loops[-1], target)
    ):
        return
    loop, value = loops[-1], facts.value(item)
    array = facts.state(loop).get(name)
    if not isinstance(value, Scalar):
        raise Refusal("what is appended is not known to be a scalar", needs.rank(context, value, 0))
    grown = facts.value(call)
    if not (
        isinstance(array, Array)
        and isinstance(grown, Array)
        and array.rank == 1
        and grown.dtype.is_same(array.dtype)
    ):
        raise Refusal(
            "appending may change the dtype",
            needs.dtype(context, facts.state(statement), [value.dtype.token]),
        )
    if (dtype := dtype_code(context, facts.state(loop), array)) is None:
        return
    found = build.name(context.names().fresh(f"new_{name}", f"{name}_found"))
    if not value.dtype.is_same(array.dtype):  # the list takes the first type that Numba infers
        item = build.call(context.library("numpy.float64"), item)
    appended = ast.Expr(build.call(ast.Attribute(found, "append", ast.Load()), item))
    is_plain = array.dtype.only == "float64"
    # Numba would size an `np.array` of the list by the loop's count, even if that is negative.
    gathered = build.call(context.library("numpy.asarray"), found, *[dtype] * (not is_plain))
    once = build.assign(name, variant(call, args=[old, gathered]))
    edits: Edits = {
        statement: [in_place_of(statement, appended)],
        loop: [build.assign(found.id, ast.List([], ast.Load())), loop, once],
    }
    yield Change(f"append to `{name}` once, after the loop", edits)


def _mentions(node: ast.AST, name: str) -> int:
    return sum(isinstance(part, ast.Name) and part.id == name for part in walk(node))


def _is_new_on_entry(facts: KernelFacts, loop: ast.stmt, target: ast.Name) -> bool:
    """With nothing to append, the result is now a copy; so nothing else may hold the array.

    The loop must also end where the append will stand, and be typed, or the list has no type.
    """
    block = facts.block_of(loop)
    earlier = [s for s in block[: block.index(loop)] if target.id in names_in(s)]
    made = allocated_name(facts, earlier[-1]) if earlier else None
    is_new = made is not None and made.id == target.id and _mentions(earlier[-1], made.id) == 1
    return is_new and facts.is_always_typed(facts.statement_of(target)) and not blocks(loop)[1]


RULE = Rule(
    name="append-buffer",
    target=Target.CPU,
    propose=propose,
    summary="Collect in a list what a loop appends to an array.",
    why="""
        `np.append` copies the whole array, so appending in a loop takes quadratic time. A list
        grows in place, and one append after the loop finishes the job.
    """,
    safety="""
        The loop must not otherwise use the array, which must be a new vector when the loop starts.
        The item must be a scalar that does not change its dtype. The loop must not be a `prange`.
    """,
    before="""
        @njit("float64[::1](float64[::1])")
        def positives(x):
            kept = np.empty(0)
            for i in range(x.shape[0]):
                if x[i] > 0.0:
                    kept = np.append(kept, x[i])
            return kept
    """,
    after="""
        @njit("float64[::1](float64[::1])")
        def positives(x):
            kept = np.empty(0)
            new_kept = []
            for i in range(x.shape[0]):
                if x[i] > 0.0:
                    new_kept.append(x[i])
            kept = np.append(kept, np.asarray(new_kept))
            return kept
    """,
)
