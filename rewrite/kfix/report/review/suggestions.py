"""A file's rewrite as parts that can each be accepted alone, in any order."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations

from kfix.discover.modules import Module
from kfix.report.review.pieces import Piece, pieces
from kfix.results import FileResult, KernelSummary
from kfix.source.text import SourceText

_Group = frozenset[Piece]


@dataclass(frozen=True)
class Edit:
    """Whole lines of the saved file, from 1 and inclusive. `text` lacks the last line's end."""

    first: int
    last: int
    text: str


@dataclass(frozen=True)
class Suggestion:
    kernels: Sequence[KernelSummary]
    edits: Sequence[Edit]  # to be made together
    whole: Edit  # the same as one range, for tools that accept each range by itself


def suggestions(result: FileResult) -> list[Suggestion]:
    """Their ranges do not overlap, and together they give the whole rewrite."""
    if not result.changed:
        return []
    parts = pieces(result)
    made: dict[_Group, Suggestion] = {}

    def suggestion(group: _Group) -> Suggestion:
        if group not in made:
            made[group] = _suggestion(result, parts, group)
        return made[group]

    def overlap(one: _Group, other: _Group) -> bool:
        a, b = suggestion(one).whole, suggestion(other).whole
        return a.first <= b.last and b.first <= a.last

    groups = _merged(_dependent(result, parts), overlap)
    return sorted(map(suggestion, groups), key=lambda found: found.whole.first)


def _dependent(result: FileResult, parts: Sequence[Piece]) -> list[_Group]:
    """A kernel goes with the imports and helpers that it uses, and with the kernels that it runs.

    A caller's rewrite may count on its callee's, and a callee's on its caller's new check.
    """
    changed = [piece for piece in parts if piece.changed]
    kernels = [piece for piece in changed if piece.kernel]
    groups = [
        frozenset(
            {piece, *(p for p in kernels if p.kernel and p.kernel.name in piece.kernel.reaches)}
        )
        for piece in kernels
        if piece.kernel
    ]
    if support := [piece for piece in changed if not piece.kernel]:
        added = _module_names(result.rewritten) - _module_names(result.original)
        users = [piece for piece in kernels if added & _words(piece, result.encoding)]
        groups.append(frozenset([*support, *(users or kernels)]))
    return _merged(groups, lambda one, other: bool(one & other))


def _merged(groups: Collection[_Group], belong: Callable[[_Group, _Group], bool]) -> list[_Group]:
    left = list(dict.fromkeys(groups))
    while pair := next((p for p in combinations(left, 2) if belong(*p)), None):
        left = [pair[0] | pair[1], *(group for group in left if group not in pair)]
    return left


def _module_names(data: bytes) -> set[str]:
    return set(Module(SourceText(data, ""), None).scope.bindings)


def _words(piece: Piece, encoding: str) -> set[str]:
    return set(re.findall(r"\w+", b"".join(piece.after).decode(encoding)))


def _suggestion(result: FileResult, parts: Sequence[Piece], group: _Group) -> Suggestion:
    source = b"".join(line for p in parts for line in (p.after if p in group else p.before))
    # Only a line feed ends a line for git.
    before, after = (io.BytesIO(result.saved(s)).readlines() for s in (result.original, source))
    ranges = _changed_ranges(before, after)

    def edit(old: range, new: range) -> Edit:
        text = b"".join(after[new.start : new.stop]).decode(result.encoding).removeprefix("\ufeff")
        return Edit(old.start + 1, old.stop, re.sub(r"\r?\n\Z", "", text))

    (first_old, first_new), (last_old, last_new) = ranges[0], ranges[-1]
    return Suggestion(
        [piece.kernel for piece in parts if piece in group and piece.kernel],
        [edit(old, new) for old, new in ranges],
        edit(range(first_old.start, last_old.stop), range(first_new.start, last_new.stop)),
    )


def _changed_ranges(before: Sequence[bytes], after: Sequence[bytes]) -> list[tuple[range, range]]:
    """A bare insertion or deletion takes in its neighbours, so that neither side is empty."""
    ranges = []
    for hunk in SequenceMatcher(None, before, after).get_grouped_opcodes(1):
        core = [step for step in hunk if step[0] != "equal"]
        is_bare = core[0][1] == core[-1][2] or core[0][3] == core[-1][4]
        steps = hunk if is_bare else core
        ranges.append((range(steps[0][1], steps[-1][2]), range(steps[0][3], steps[-1][4])))
    return ranges
