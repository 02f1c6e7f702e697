"""Reads optimised LLVM IR: functions, blocks, loops, and the lines that instructions came from."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from .internals import SCOPE_PREFIX
from .source_map import Frame, Frames

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_FUNCTION = re.compile(rf"^define [^@\n]*@({NAME})(\(.*)\{{\n((?s:.*?))^\}}", re.M)
_LABEL = re.compile(rf"({NAME}):")
_LOCATION = re.compile(
    r"^!(\d+) = (?:distinct )?!DILocation\(line: (\d+)(?:, column: (\d+))?, scope: !(\d+)"
    r"(?:, inlinedAt: !(\d+))?",
    re.M,
)
_SCOPE = re.compile(rf'^!(\d+) = distinct !DISubprogram\(name: "{SCOPE_PREFIX}(\d+)"', re.M)
_RAISES = re.compile(r"store \S+ (?!null).*%excinfo\b")


@dataclass(frozen=True)
class Instruction:
    text: str  # without its result
    result: str | None
    frames: Frames

    @cached_property
    def callee(self) -> str | None:
        """The function that it calls; an empty name for a call through a pointer."""
        if not re.match(r"(\w+ )?call ", self.text):
            return None
        named = re.search(rf"([@%])({NAME})\(", self.text)
        return named[2].strip('"') if named and named[1] == "@" else ""

    @property
    def operands(self) -> list[str]:
        return re.findall(rf"(?<!label )%({NAME})", self.text)


@dataclass
class Block:
    instructions: list[Instruction] = field(default_factory=list)

    @cached_property
    def successors(self) -> list[str]:
        return re.findall(rf"label %({NAME})", self.instructions[-1].text)


@dataclass(frozen=True)
class Loop:
    header: str
    latches: frozenset[str]
    blocks: frozenset[str]  # with those of nested loops


@dataclass
class Function:
    heading: str  # from the opening parenthesis on
    blocks: dict[str, Block]
    compilation: int | None  # its number, if it is a kernel under test

    @cached_property
    def predecessors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {label: [] for label in self.blocks}
        for label, block in self.blocks.items():
            for successor in block.successors:
                found[successor].append(label)
        return found

    @cached_property
    def loops(self) -> list[Loop]:
        """The natural loops, largest first."""
        loops = []
        for header, latches in self._back_edges().items():
            feeding = _reach(latches, self.predecessors.__getitem__, avoiding={header})
            fed = _reach([header], lambda label: self.blocks[label].successors)
            loops.append(Loop(header, frozenset(latches), frozenset({header} | feeding & fed)))
        return sorted(loops, key=lambda loop: -len(loop.blocks))

    @cached_property
    def normal_blocks(self) -> set[str]:
        """Those that can run in a call that raises nothing."""
        raising = {
            label
            for label, block in self.blocks.items()
            if any(_RAISES.match(instruction.text) for instruction in block.instructions)
        }
        returning = [label for label, block in self.blocks.items() if not block.successors]
        before_end = _reach(returning, self.predecessors.__getitem__, avoiding=raising)
        entry = list(self.blocks)[:1]
        after_start = _reach(entry, lambda label: self.blocks[label].successors, avoiding=raising)
        return (before_end & after_start) or set(self.blocks)

    def parameters(self) -> list[tuple[str, str, bool]]:
        """The name and type of each, and whether an instruction uses it."""
        used = {
            operand
            for block in self.blocks.values()
            for instruction in block.instructions
            for operand in instruction.operands
        }
        declared = re.findall(rf"(?:^\(|, )([^%\s]+)[^%]*%({NAME})", self.heading)
        return [(name.strip('"'), kind, name in used) for kind, name in declared]

    def _back_edges(self) -> dict[str, list[str]]:
        edges: dict[str, list[str]] = {}
        entry = next(iter(self.blocks))
        seen, path = {entry}, {entry: iter(self.blocks[entry].successors)}
        while path:
            label = next(reversed(path))
            successor = next(path[label], None)
            if successor is None:
                del path[label]
            elif successor in path:
                edges.setdefault(successor, []).append(label)
            elif successor not in seen:
                seen.add(successor)
                path[successor] = iter(self.blocks[successor].successors)
        return edges


class Module:
    def __init__(self, text: str) -> None:
        self._scopes = {node: int(number) for node, number in _SCOPE.findall(text)}
        self._locations = {node: rest for node, *rest in _LOCATION.findall(text)}
        self._texts = {name.strip('"'): rest for name, *rest in _FUNCTION.findall(text)}
        self._parsed: dict[str, Function] = {}

    def function(self, name: str) -> Function | None:
        """None for one that is only declared."""
        if name in self._texts and name not in self._parsed:
            self._parsed[name] = self._parse(*self._texts[name])
        return self._parsed.get(name)

    def _parse(self, heading: str, body: str) -> Function:
        blocks: dict[str, Block] = {}
        block = None
        for line in re.sub(r"\n(    |  \])", r" \1", body).splitlines():  # a switch has several
            if label := _LABEL.match(line):
                block = blocks[label[1]] = Block()
            elif parts := re.match(rf"  (?:%({NAME}) = )?(\w.*)", line):
                block = block or blocks.setdefault("", Block())
                block.instructions.append(Instruction(parts[2], parts[1], self._frames(_dbg(line))))
        return Function(heading, blocks, self._scopes.get(_dbg(heading)))

    def _frames(self, node: str) -> Frames:
        if node not in self._locations:
            return ()
        line, column, scope, caller = self._locations[node]
        if scope not in self._scopes or not column:  # merged from several lines
            return self._frames(caller)
        return (*self._frames(caller), Frame(int(column) - 1, int(line), self._scopes[scope]))


def _dbg(line: str) -> str:
    found = re.search(r"!dbg !(\d+)", line)
    return found[1] if found else ""


def _reach(
    starts: Iterable[str], step: Callable[[str], list[str]], avoiding: Iterable[str] = ()
) -> set[str]:
    avoided = set(avoiding)
    reached = set(starts) - avoided
    waiting = list(reached)
    while waiting:
        fresh = set(step(waiting.pop())) - reached - avoided
        reached |= fresh
        waiting += fresh
    return reached


def demangled(symbol: str) -> str:
    """The Python name in a symbol of Numba's, without its module."""
    parts, rest = [], symbol.removeprefix("_ZN")
    while symbol.startswith("_ZN") and (length := re.match(r"\d+", rest)):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    if "_3clocals_3e" in parts:
        parts = parts[: parts.index("_3clocals_3e")]
    return parts[-1] if parts else symbol
