"""Tells from two sides' SASS whether they fuse the same products with their sums.

Equal results do not show it: the CPU fuses nothing, and on a GPU one input may round alike.
"""

from collections.abc import Sequence

import numpy as np

from ...results import CodeComparison, Loop, MachineCode

Counts = tuple[int, ...]


def fusion_difference(code: CodeComparison) -> str | None:
    """Loops are compared by their mix of operations, so a wrong guess at unrolling does no harm.

    The iterations left over from an unrolled loop lie in the code around it, so that code may
    differ by any number of iterations of its inner loops.
    """
    inner: list[Counts] = []
    depths = {loop.depth for side in (code.before, code.after) for loop in side.loops}
    is_dissolved = not depths
    for depth in sorted(depths, reverse=True):
        old, new = (_loops_at(side, depth) for side in (code.before, code.after))
        old_lines, new_lines = (len({loop.line for loop in side}) for side in (old, new))
        is_dissolved = old_lines != new_lines  # one side has unrolled a loop away
        for own, others, is_complete in (
            (new, old, new_lines <= old_lines),
            (old, new, old_lines <= new_lines),
        ):
            for loop in own if is_complete else ():
                if not any(
                    _alike(loop.float_operations, o.float_operations, inner) for o in others
                ):
                    twin = max(others, key=lambda other: other.instructions)
                    return _described(*((twin, loop) if own is new else (loop, twin)))
        inner += (loop.float_operations for loop in (*old, *new))
    totals = code.before.float_operations, code.after.float_operations
    if (is_dissolved or not inner) and not _alike(*totals, inner):
        return _described(*(Loop(0, 0, 1, float_operations=total) for total in totals))
    return None


def _loops_at(code: MachineCode, depth: int) -> list[Loop]:
    return [loop for loop in code.loops if loop.depth == depth and any(loop.float_operations)]


def _alike(first: Counts, second: Counts, inner: Sequence[Counts]) -> bool:
    """Whether they are in proportion, but for multiples of `inner`."""
    choices = ([first], [second], [first, second])
    return first == second or len({np.linalg.matrix_rank([*inner, *rows]) for rows in choices}) == 1


def _described(before: Loop, after: Loop) -> str:
    def listed(loop: Loop) -> str:
        counts = loop.float_operations_per_iteration.items()
        return ", ".join(f"{count:.3g} {name}" for name, count in counts) or "none"

    where = f"an iteration at depth {before.depth}" if before.depth else "the kernel"
    return (
        f"other products may fuse with their sums: {where} has {listed(before)} before, "
        f"and {listed(after)} after"
    )
