"""The nests of other productions, as people write them who prefer `while` or `x[i][j]`."""

import re

from generation.draft import REAL, Draft
from generation.loop_statements import column_walk
from generation.nest_statements import MOSTLY_FLOATS, chains, repeated_work, row_by_row
from generation.statements import loop, tempts, use

_HEADER = re.compile(r"( *)for (\w+) in range\((?:(\d), )?([^,]+)\):")
_PAIR = re.compile(r"(\w)\[([^\[\],:()]+), ([^\[\],:()]+)\]")


@tempts("range-loop", in_loop=0.1, dtypes=MOSTLY_FLOATS)
def counted_by_hand(draft: Draft) -> list[str]:
    lines = loop(draft, draft.pick(chains, chains, repeated_work), "n")
    for number in reversed(range(len(lines))):
        if (header := _HEADER.fullmatch(lines[number])) and draft.chance(0.6):
            lines[number:] = _as_while(draft, header, lines[number + 1 :])
    return lines


def _as_while(draft: Draft, header: re.Match[str], below: list[str]) -> list[str]:
    indent, name, start, stop = header.groups()
    length = next((n for n, line in enumerate(below) if not line.startswith(f"{indent} ")), None)
    body, rest = below[:length], below[length:] if length else []
    if any(line.strip() == "continue" for line in body):
        return [header[0], *below]  # it would never end
    first, test, step = draft.pick(
        (start or 0, f"< {stop}", "+= 1"),
        (start or 0, f"< {stop}", f"= {name} + 1"),
        (start or 0, f"<= np.int64({stop}) - 1", "+= 1"),
        (f"np.int64({stop}) - 1", f">= {start or 0}", "-= 1"),
    )
    counted = [f"{indent}{name} = {first}", f"{indent}while {name} {test}:"]
    return [*counted, *body, f"{indent}    {name} {step}", *rest]


@tempts("joined-index", in_loop=0.1, dtypes=MOSTLY_FLOATS)
def indexed_twice(draft: Draft) -> list[str]:
    lines = draft.pick(row_by_row, column_walk)(draft)
    return [_PAIR.sub(r"\1[\2][\3]", line) if draft.chance(0.8) else line for line in lines]


@tempts("staged-store", in_loop=1, dtypes="float64 float64 float32 int32")
def relaxed_in_place(draft: Draft) -> list[str]:
    axis = draft.pick(*"mp")
    u, n = draft.new_array(draft.dtype, axis).name, draft.length(axis)
    inner, above, below = draft.pick(
        ("1:-1", "2:", ":-2"),
        (f"1:{n} - 1", f"2:{n}", f"0:{n} - 2"),
        (f"2:{n} - 2", "4:", f":{n} - 4"),
    )
    formula = f"{u}[{above}] {draft.pick(*'+-*')} {u}[{below}]"
    return [f"{u}[{inner}] {draft.pick('=', '=', '+=')} {formula}"]


@tempts("shape-branch", in_loop=1, dtypes="float64 float64 float32 int32")
def slice_by_data(draft: Draft) -> list[str]:
    signal, pulse = (draft.new_array(draft.dtype, axis).name for axis in "mp")
    start = draft.pick(draft.counters[-1].name, draft.scalar_parameter("int64", is_small=True))
    part = f"{signal}[{start}:{start} + len({pulse})]"
    if draft.chance(0.4):
        return [f"{part} {draft.pick('=', '+=')} {pulse} * {draft.pick(part, pulse)}"]
    return use(draft, REAL, f"np.sum({part} {draft.pick(*'+-*')} {pulse})")
