"""What reading the compiled code comes to on either target: one Build for each kernel."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...inspection_results import Build, Compiled, Language, Mark, NativeParameter, PassTime
from ..project import KernelKey
from .internals import Compilation, Watch, is_non_contiguous, spelled
from .marking import Marks
from .source_map import Definition, Frame

# Parameters that the calling conventions add.
_ADDED = {"retptr": "return pointer", ".ret": "return pointer", "excinfo": "exception pointer"}


class Reader(ABC):
    def __init__(self, watch: Watch, language: Language | None) -> None:
        self.watch, self.language, self.marks = watch, language, Marks(watch.sources)
        self.unused: set[int] = set()
        self.is_ufunc = False  # so the kernel is the body of a loop

    @abstractmethod
    def mark(self, entries: Sequence[Compilation], callees: Sequence[Compilation]) -> None:
        """Callees are marked as they ended up in their callers, where that can be told."""

    @abstractmethod
    def complete(self, compilation: Compilation, compiled: Compiled) -> Compiled:
        """Add what depends on the target."""

    def builds(self, entry: KernelKey) -> list[Build]:
        done = [(c, c.definition) for c in self.watch.compilations if c.definition and c.result]
        self.mark([c for c, d in done if d.key == entry], [c for c, d in done if d.key != entry])
        for compilation, definition in done:
            self._mark_layouts(compilation, definition)
        own: dict[int, list[Mark]] = defaultdict(list)
        inlined: dict[Definition, list[Mark]] = defaultdict(list)
        for frame, mark in sorted(self.marks.found(), key=lambda found: found[1].line):
            if holder := self.watch.sources.kernel_at(frame):
                owners = [
                    c.number
                    for c, definition in done
                    if definition is holder and frame.compilation in (None, c.number)
                ]
                for marks in [own[number] for number in owners] or [inlined[holder]]:
                    marks += [mark] * (mark not in marks)
        return [
            *(self._build(c, d, own[c.number], is_entry=d.key == entry) for c, d in done),
            *(
                Build(d.key, None, False, Compiled(d.first_line, d.source, tuple(marks)))
                for d, marks in inlined.items()
            ),
        ]

    def _build(
        self, compilation: Compilation, definition: Definition, marks: list[Mark], *, is_entry: bool
    ) -> Build:
        compiled = Compiled(
            definition.first_line,
            definition.source,
            tuple(marks),
            compilation.returns,
            compilation.seconds,
            tuple(_passes(compilation)),
            definition.cached,
            compilation.number not in self.unused,
        )
        compiled = self.complete(compilation, compiled)
        longest_first = sorted(compiled.passes, key=lambda timed: -timed.seconds)
        signature = ", ".join(f"{name}: {spelled(kind)}" for name, kind in compilation.arguments)
        compiled = replace(compiled, passes=tuple(longest_first))
        return Build(definition.key, f"({signature})", is_entry, compiled)

    def _mark_layouts(self, compilation: Compilation, definition: Definition) -> None:
        if names := [name for name, kind in compilation.arguments if is_non_contiguous(kind)]:
            start = Frame(definition.key[0], definition.node.lineno, compilation.number)
            decorators = [start._replace(line=d.lineno) for d in definition.node.decorator_list]
            verb = "are" if len(names) > 1 else "is"
            text = f"{', '.join(names)} {verb} not known to be contiguous"
            self.marks.add(start, "non-contiguous", text, related=decorators)


def named_parameters(
    compilation: Compilation, declared: Sequence[tuple[str, str, bool]]
) -> Iterator[NativeParameter]:
    """`declared` has each one's LLVM name, type and use. A name that does not fit is kept."""
    members = compilation.flattened()
    added = len(declared) - len(members)
    for position, (name, kind, used) in enumerate(declared):
        member = members[position - added] if position >= added else None
        # LLVM appends a number to a name that is taken.
        if member and re.fullmatch(rf"(arg\.)?{re.escape(member.llvm_name)}(\.\d+)?", name):
            yield NativeParameter(member.argument, member.part, kind, used)
        else:
            yield NativeParameter("", _ADDED.get(re.sub(r"\.\d+$", "", name), name), kind, used)


def _passes(compilation: Compilation) -> Iterator[PassTime]:
    """A pass that runs several times is told once."""
    times = compilation.pass_times()
    seconds: dict[str, float] = defaultdict(float)
    nested: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for name, spent in times:
        seconds[name] += spent
    for index, inner in compilation.nested:
        nested[times[index][0]][inner.purpose] += inner.seconds
    for name, spent in seconds.items():
        yield PassTime(name, spent, tuple(Counter(nested[name]).most_common()))
