"""A block's own copy of an array of sums, in shared memory."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.structure.pruning import preamble_length
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import Edits, variant


def with_block_sums(
    context: Context, updates: dict[ast.stmt, ast.Call], dtype: str, room: int, is_cut: bool
) -> Edits:
    """If it `is_cut` to the array's length, a negative index counts from the same end."""

    def cuda(name: str) -> str:
        return ast.unparse(context.library(f"numba.cuda.{name}"))

    if not context.builtin("range"):
        raise Refusal("`range` means something else here")
    array, names = ast.unparse(next(iter(updates.values())).args[0]), context.names()
    near, count = names.fresh(f"block_{array}"), names.fresh("count", "block_sum")
    at, kind = names.fresh("b", "slot"), context.library(f"numba.{dtype}", f"numpy.{dtype}")
    length = f"{array}.shape[0]" if is_cut else str(room)
    share = f"for {at} in range({cuda('threadIdx')}.x, {length}, {cuda('blockDim')}.x):"
    start = _statements(
        f"{near} = {cuda('shared.array')}({room}, {ast.unparse(kind)}){f'[:{length}]' * is_cut}",
        share,
        f"    {near}[{at}] = 0",
        f"{cuda('syncthreads')}()",
    )
    # In a block of several rows, more than one thread comes to each sum; only one gets it.
    end = _statements(
        f"{cuda('syncthreads')}()",
        share,
        f"    {count} = {cuda('atomic.exch')}({near}, {at}, 0)",
        f"    if {count} != 0:",
        f"        {cuda('atomic.add')}({array}, {at}, {count})",
    )
    edits = {
        statement: [
            variant(statement, value=variant(call, args=[build.name(near), *call.args[1:]]))
        ]
        for statement, call in updates.items()
    }
    body = context.facts.function.body
    first, last = body[preamble_length(body)], body[-1]
    edits[first] = [*start, *edits.get(first, [first])]
    edits[last] = [*edits.get(last, [last]), *end]
    return edits


def _statements(*lines: str) -> list[ast.stmt]:
    return ast.parse("\n".join(lines)).body
