"""What barriers and warp operations do, once every thread of a block has stopped at one.

Each thread has a row of a table, in which it says what it waits for and finds its answer.
"""

from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..saved.program import CannotReplay

WARP = 32
FLAG = 1 << 32  # in an answer, above the value
Table = NDArray[np.int64]


class Meeting(IntEnum):
    NONE = 0  # ready to run
    EXITED = 1
    BARRIER = 2
    BARRIER_COUNT = 3
    BARRIER_AND = 4
    BARRIER_OR = 5
    WARP_SYNC = 6
    SHUFFLE = 7
    VOTE = 8
    MATCH_ANY = 9
    MATCH_ALL = 10
    ACTIVE_MASK = 11


class Row(NamedTuple):
    meeting: int
    mask: int
    value: int  # replaced by the answer
    mode: int  # for `activemask`, its place in the code
    lane: int
    clamp: int


MEETING, VALUE = Row._fields.index("meeting"), Row._fields.index("value")


def release(table: Table) -> bool:
    """Answer the threads that can go on, and mark them ready. False once all have exited."""
    meetings = table[:, MEETING]
    last = meetings.max()
    if last == Meeting.EXITED:
        return False
    if last < Meeting.WARP_SYNC:
        _release_barrier(table, Meeting(last))
        return True
    released = [_release_warp(table[at : at + WARP]) for at in range(0, len(table), WARP)]
    if not any(released):
        raise CannotReplay("a warp operation waits for a thread that never reaches it")
    return True


def _release_barrier(table: Table, kind: Meeting) -> None:
    waiting = table[:, MEETING] != Meeting.EXITED
    if kind != Meeting.BARRIER:
        votes = table[waiting, VALUE] != 0
        count_and_or = int(votes.sum()), int(votes.all()), int(votes.any())
        table[waiting, VALUE] = count_and_or[kind - Meeting.BARRIER_COUNT]
    table[waiting, MEETING] = Meeting.NONE


def _release_warp(table: Table) -> bool:
    rows = list(map(Row._make, table.tolist()))
    alive = sum(1 << lane for lane, row in enumerate(rows) if row.meeting != Meeting.EXITED)
    groups: dict[tuple[int, int, int], dict[int, Row]] = defaultdict(dict)
    for lane, row in enumerate(rows):
        if row.meeting >= Meeting.WARP_SYNC:
            groups[row.meeting, row.mode, row.mask][lane] = row
    # `activemask` sorts last, and by its place: threads that are behind get to catch up.
    for (meeting, _, mask), group in sorted(groups.items()):
        if not mask & alive & ~_mask_of(list(group)):
            lanes = list(group)
            table[lanes, VALUE] = _answers(meeting, group)
            table[lanes, MEETING] = Meeting.NONE
            return True
    return False


def _mask_of(lanes: list[int]) -> int:
    return sum(1 << lane for lane in lanes)


def _answers(meeting: int, group: dict[int, Row]) -> list[int]:
    if meeting == Meeting.SHUFFLE:
        return [_shuffled(lane, group) for lane in group]
    everyone, rows = _mask_of(list(group)), list(group.values())
    if meeting == Meeting.MATCH_ANY:
        return [_mask_of([n for n in group if group[n].value == row.value]) for row in rows]
    answer = everyone
    if meeting == Meeting.MATCH_ALL:
        answer = everyone | FLAG if len({row.value for row in rows}) == 1 else 0
    elif meeting == Meeting.VOTE:
        ballot = _mask_of([lane for lane, row in group.items() if row.value])
        all_any_equal_ballot = ballot == everyone, ballot != 0, ballot in (0, everyone), False
        answer = ballot | FLAG * all_any_equal_ballot[rows[0].mode]
    return [answer] * len(group)


def _shuffled(lane: int, group: dict[int, Row]) -> int:
    """PTX's `shfl.sync`. Its modes are index, up, down and butterfly."""
    row = group[lane]
    operand, segment = row.lane % WARP, (row.clamp >> 8) % WARP
    limit = lane & segment | row.clamp % WARP & ~segment
    sources = lane & segment | operand & ~segment, lane - operand, lane + operand, lane ^ operand
    source = sources[row.mode]
    if source < limit if row.mode == 1 else source > limit:
        return row.value
    return FLAG | (group[source].value if source in group else 0)  # undefined on a GPU
