"""Reads SASS and PTX into instructions with their source lines, and finds the loops."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

SASS_LINE = re.compile(
    r'^(?P<label>[.$]\S+):|//## File "[^"]*", line (?P<line>\d+)'
    r"|/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?(?P<name>[A-Z][\w.]*)(?P<operands>[^;]*);",
    re.MULTILINE,
)
PTX_LINE = re.compile(
    r"^(?P<label>\$\S+):|^\s*\.loc\s+\d+\s+(?P<line>\d+)"
    r"|^\s*(?:@\S+\s+)?(?P<name>[a-z][\w.:]*)(?P<operands>[^;\n]*);",
    re.MULTILINE,
)
JUMP = re.compile(r"[.$]L[\w$]+")


class Instruction(NamedTuple):
    name: str
    operands: str
    line: int | None


@dataclass(frozen=True)
class FoundLoop:
    span: range
    around: tuple[range, ...]  # the spans of the loops that it is nested in
    own: tuple[Instruction, ...]  # without those of nested loops

    @property
    def depth(self) -> int:
        return len(self.around) + 1

    @property
    def is_innermost(self) -> bool:
        return len(self.own) == len(self.span)

    @property
    def line(self) -> int | None:
        """That of the branch back to its head, which belongs to the `for` or `while`."""
        return self.own[-1].line if self.own else None


@dataclass(frozen=True)
class Listing:
    instructions: list[Instruction]
    loops: list[FoundLoop]


def read_sass(text: str) -> Listing:
    """Padding is left out, and so are the loops of subroutines, such as those for division."""
    instructions, labels = _read(SASS_LINE, text)
    body = min((at for label, at in labels.items() if label[0] == "$"), default=len(instructions))
    return Listing(instructions, _loops(instructions[:body], labels))


def read_ptx(text: str) -> Listing:
    instructions, labels = _read(PTX_LINE, text)
    return Listing(instructions, _loops(instructions, labels))


def _read(pattern: re.Pattern[str], text: str) -> tuple[list[Instruction], dict[str, int]]:
    instructions: list[Instruction] = []
    labels, line = {}, None
    for found in pattern.finditer(text):
        if found["label"]:
            labels[found["label"]] = len(instructions)
        elif found["line"]:
            line = int(found["line"]) or None
        elif found["name"] != "NOP":
            instructions.append(Instruction(found["name"], found["operands"], line))
    return instructions, labels


def _loops(instructions: Sequence[Instruction], labels: dict[str, int]) -> list[FoundLoop]:
    """One for each loop head, up to the last branch back to it."""
    ends = {}
    for at, (name, operands, _) in enumerate(instructions):
        jump = JUMP.search(operands) if name.upper().startswith("BRA") else None
        if jump and (head := labels.get(jump[0], at)) < at:
            ends[head] = at
    spans = [range(head, end + 1) for head, end in sorted(ends.items())]
    loops = []
    for span in spans:
        nested = {at for other in spans if _encloses(span, other) for at in other}
        around = tuple(other for other in spans if _encloses(other, span))
        own = tuple(instructions[at] for at in span if at not in nested)
        loops.append(FoundLoop(span, around, own))
    return loops


def _encloses(outer: range, inner: range) -> bool:
    return outer != inner and inner[0] in outer and inner[-1] in outer
