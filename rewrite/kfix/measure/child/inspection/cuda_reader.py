"""Reads a CUDA kernel's PTX and SASS."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...inspection_results import Compiled, CudaCounts, Language, NativeParameter, PassTime
from ...journal import Journal
from ...recordings import RecordedCall
from ...results import Loop, MachineCode
from ..cuda.internals import compile_ptx, compile_traced
from ..cuda.sass import DIVISION, count_instructions
from ..saved.program import CannotReplay
from .internals import Compilation, Watch
from .listings import llvm_listing, ptx_listing, with_plain_names
from .llvm_text import demangled
from .reader import Reader, named_parameters
from .sass_listing import Instruction, Listing, assemble, with_plain_files
from .source_map import Frame


class CudaReader(Reader):
    def __init__(
        self,
        watch: Watch,
        language: Language | None,
        arch: int,
        journal: Journal,
        rebuilt: Callable[[RecordedCall], Any],
    ) -> None:
        """`rebuilt` gives a call's kernel anew."""
        super().__init__(watch, language)
        self._rebuilt = rebuilt
        self._arch, self._journal = arch, journal
        self._listings: dict[Compilation, Listing] = {}
        self._counts: dict[Compilation, CudaCounts] = {}

    def mark(self, entries: Sequence[Compilation], callees: Sequence[Compilation]) -> None:
        for entry in entries:
            try:
                self._mark(entry, [entry, *(callee for callee in callees if entry.links(callee))])
            except CannotReplay as error:
                self._journal.write("problem", text=f"no SASS: {error}")

    def complete(self, compilation: Compilation, compiled: Compiled) -> Compiled:
        if seconds := self.watch.seconds_in_nvvm(compilation):
            total = seconds + (compiled.compile_seconds or 0)
            passes = (*compiled.passes, PassTime("nvvm", seconds))
            compiled = replace(compiled, compile_seconds=total, passes=passes)
        return replace(
            compiled,
            parameters=tuple(self._parameters(compilation)),
            counts=self._counts.get(compilation),
            code=self._code(compilation),
        )

    def _mark(self, entry: Compilation, linked: Sequence[Compilation]) -> None:
        ptx, limit = entry.ptx(), entry.max_registers
        is_kernel = f".entry {entry.symbol}" in ptx
        listing = self._listings[entry] = assemble(ptx, self._arch, limit, is_kernel=is_kernel)
        for instruction in listing.instructions:
            name, target, _ = instruction
            for frame in self._frames(instruction, linked):
                if name.startswith("F2F.F64.F32"):
                    self.marks.add(frame, "float64", "widens float32 to float64")
                elif name.startswith("CALL") and DIVISION.search(target):
                    self.marks.add(frame, "division", "calls a 64-bit integer division")
                elif name.startswith("CALL") and (callee := re.findall(r"_ZN\w+", target)[1:]):
                    self.marks.add(frame, "call", f"calls {demangled(callee[-1])}, not inlined")
        if is_kernel:
            code = self._count(entry)
            self._counts[entry] = CudaCounts(self._arch, code, listing.spill_bytes)
            self._mark_loops(code.loops, listing.closing_branches(), linked)

    def _count(self, entry: Compilation) -> MachineCode:
        """On a build with no line information, which can move code: so `bench` counts the same."""
        assert entry.call is not None
        kernel, kinds = self._rebuilt(entry.call), tuple(kind for _, kind in entry.arguments)
        ptx, limit = compile_ptx(kernel, kinds, self._arch)
        traced = compile_traced(kernel, kinds, self._arch)
        if traced:
            traced = replace(traced, ptx=with_plain_files(traced.ptx))
        return count_instructions(ptx, self._arch, limit, traced)

    def _mark_loops(
        self, loops: Sequence[Loop], branches: Sequence[Instruction], linked: Sequence[Compilation]
    ) -> None:
        """Of a source loop's compiled copies, the longest is the main one; the rest are tails."""
        if len(loops) != len(branches):
            return
        for loop, branch in sorted(
            zip(loops, branches, strict=True), key=lambda p: -p[0].instructions
        ):
            for frame in self._frames(branch, linked):
                around = self.watch.sources.loop_around(frame)
                home = frame._replace(line=around.lineno) if around else frame
                unrolled = f", unrolled {loop.unroll} times" * (loop.unroll > 1)
                count = f"{round(loop.per_iteration, 1):g}"
                self.marks.add(home, "loop", f"{count} instructions an iteration{unrolled}")

    def _frames(self, instruction: Instruction, linked: Sequence[Compilation]) -> list[Frame]:
        """The innermost line that is in a kernel under test, once for each of its signatures."""
        sources = self.watch.sources
        for folders, line in instruction.places:
            file = sources.file_in(folders)
            if file is not None and (holder := sources.kernel_at(Frame(file, line))):
                numbers = [c.number for c in linked if c.definition is holder]
                return [Frame(file, line, number) for number in numbers] or [Frame(file, line)]
        return []

    def _parameters(self, compilation: Compilation) -> Iterator[NativeParameter]:
        """Names come from the LLVM IR; their order, types and use from the PTX."""
        ptx, symbol = compilation.ptx(), re.escape(compilation.symbol)
        names = compilation.llvm_parameters()
        kinds = {
            int(position): kind
            for kind, position in re.findall(
                rf"\.param (?:\.align \d+ )?\.(\w+).* {symbol}_param_(\d+)", ptx
            )
        }
        if sorted(kinds) != list(range(len(names))):
            text = f"the PTX of {compilation.name} has {len(kinds)} parameters, not {len(names)}"
            self._journal.write("warning", text=text)
            return
        read = set(map(int, re.findall(rf"^\s*(?:ld|mov)\..*\b{symbol}_param_(\d+)", ptx, re.M)))
        declared = [(name, kinds[at], at in read) for at, name in enumerate(names)]
        yield from named_parameters(compilation, declared)

    def _code(self, compilation: Compilation) -> str | None:
        if self.language == "llvm":
            return llvm_listing(compilation.llvm())
        if self.language == "ptx":
            return ptx_listing(compilation.ptx())
        listing = self._listings.get(compilation)
        return with_plain_names(listing.code()) if listing and self.language == "sass" else None
