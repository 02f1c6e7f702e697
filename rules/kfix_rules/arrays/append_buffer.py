from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.values import Array, Scalar, Value
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.buffers import dtype_code
from kfix.lowering.temporaries import allocated_name
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import blocks, in_place_of, names_in, walk, walk_statements


class _Append(NamedTuple):
    statement: ast.stmt
    name: str
    call: ast.Call
    item: ast.expr


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (own := _as_append(facts, statement)) or facts.may_be_parallel:
        return
    name = own.name
    loops = [loop for loop in facts.loops_around(statement) if _only_appends(facts, loop, name)]
    if not loops or not facts.is_plain_local(name) or not _is_new_on_entry(facts, loops[-1], name):
        return
    loop = loops[-1]
    appends, array = _appends(facts, loop, name), facts.state(loop).get(name)
    types = [_item_type(context, append, array) for append in appends]
    assert isinstance(array, Array)
    if (dtype := dtype_code(context, facts.state(loop), array)) is None:
        return
    is_plain = array.dtype.only == "float64"
    is_typed = any(facts.is_always_typed(append.statement) for append in appends)
    is_alike = is_plain or all(each.is_same(array.dtype) for each in types)
    if not is_alike and (appends[1:] or not is_typed):
        raise Refusal(f"what is appended is not known to have the dtype of `{name}`")
    if not (is_typed or context.builtin("list")):
        return
    found = build.name(context.names().fresh(f"new_{name}", f"{name}_found"))
    edits: dict[ast.stmt, list[ast.stmt]] = {}
    for append, own_type in zip(appends, types, strict=True):
        item = append.item
        if not own_type.is_same(array.dtype):  # the list takes the first type that Numba infers
            item = build.call(context.library("numpy.float64"), item)
        appended = ast.Expr(build.call(ast.Attribute(found, "append", ast.Load()), item))
        edits[append.statement] = [in_place_of(append.statement, appended)]
    # If Numba prunes every append, `[]` has no type.
    empty = build.expression("[]" if is_typed else f"list({name}[:0])")
    # Numba would size an `np.array` of the list by the loop's count, even if that is negative.
    gathered = build.call(context.library("numpy.asarray"), found, *[dtype] * (not is_plain))
    is_append = facts.library(own.call.func) == "numpy.append"
    function = own.call.func if is_append else context.library("numpy.append")
    once = build.assign(name, build.call(function, build.name(name), gathered))
    edits[loop] = [build.assign(found.id, empty), loop, once]
    yield Change(f"append to `{name}` once, after the loop", edits)


def _as_append(facts: KernelFacts, statement: ast.stmt) -> _Append | None:
    match statement:
        case ast.Assign([ast.Name(id=name)], ast.Call(keywords=[]) as call):
            pass
        case _:
            return None
    match facts.library(call.func), call.args:
        case "numpy.append", [ast.Name() as old, more]:
            item: ast.expr | None = _sole_item(facts, more) or more
        case "numpy.concatenate" | "numpy.hstack", [ast.Tuple([ast.Name() as old, more])]:
            item = _sole_item(facts, more)
        case _:
            return None
    return _Append(statement, name, call, item) if item and old.id == name else None


def _sole_item(facts: KernelFacts, node: ast.expr) -> ast.expr | None:
    """The `x` of `[x]` or `np.array([x])`."""
    match node:
        case ast.Call(function, [inner], []) if facts.library(function) == "numpy.array":
            node = inner
    match node:
        case ast.List([item]) if not isinstance(item, ast.Starred):
            return item
    return None


def _appends(facts: KernelFacts, loop: ast.stmt, name: str) -> list[_Append]:
    found = (_as_append(facts, statement) for statement in walk_statements([loop]))
    return [append for append in found if append and append.name == name]


def _only_appends(facts: KernelFacts, loop: ast.stmt, name: str) -> bool:
    appends = _appends(facts, loop, name)
    leaves_thread = any(facts.threads.would_leave(append.statement, loop) for append in appends)
    return _mentions(loop, name) == 2 * len(appends) and not leaves_thread


def _item_type(context: Context, append: _Append, array: Value | None) -> DType:
    facts = context.facts
    value, grown = facts.value(append.item), facts.value(append.call)
    if not isinstance(value, Scalar):
        raise Refusal("what is appended is not known to be a scalar", needs.rank(context, value, 0))
    if not (
        isinstance(array, Array)
        and isinstance(grown, Array)
        and array.rank == 1
        and grown.dtype.is_same(array.dtype)
        and (value.dtype.is_same(array.dtype) or value.dtype.within(dtypes.REAL))
    ):
        raise Refusal(
            "appending may change the dtype",
            needs.dtype(context, facts.state(append.statement), [value.dtype.token]),
        )
    return value.dtype


def _mentions(node: ast.AST, name: str) -> int:
    return sum(isinstance(part, ast.Name) and part.id == name for part in walk(node))


def _is_new_on_entry(facts: KernelFacts, loop: ast.stmt, name: str) -> bool:
    """With nothing to append, the result is now a copy; so nothing else may hold the array.

    The loop must also end where the append will stand.
    """
    block = facts.block_of(loop)
    earlier = [s for s in block[: block.index(loop)] if name in names_in(s)]
    made = allocated_name(facts, earlier[-1]) if earlier else None
    is_new = made is not None and made.id == name and _mentions(earlier[-1], made.id) == 1
    return is_new and not blocks(loop)[1]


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
        It may append in several places, and by `np.concatenate` with `np.array([x])` too.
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
