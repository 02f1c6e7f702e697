"""Reads a CUDA kernel's PTX and SASS."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...inspection_results import Compiled, CudaCounts, Language, NativeParameter, PassTime
from ...journal import Journal
from ...recordings import RecordedCall
from ...results import Loop, MachineCode, Traffic
from ..cuda.internals import compile_ptx, compile_traced, lower
from ..cuda.sass import DIVISION, count_instructions
from ..cuda.traffic import TrafficCounter
from ..saved.arguments import SavedCall
from ..saved.program import CannotReplay
from ..saved.rebuild import Rebuild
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
        rebuild: Callable[[RecordedCall], Rebuild],
    ) -> None:
        """`rebuild` gives a call's kernel anew."""
        super().__init__(watch, language)
        self._rebuild = rebuild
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
            with suppress(CannotReplay):  # it uses something that only a GPU can run
                self._mark_traffic(entry)

    def _count(self, entry: Compilation) -> MachineCode:
        """On a build with no line information, which can move code: so `bench` counts the same."""
        assert entry.call is not None
        kernel = self._rebuild(entry.call).kernel()
        kinds = tuple(kind for _, kind in entry.arguments)
        ptx, limit = compile_ptx(kernel, kinds, self._arch)
        traced = compile_traced(kernel, kinds, self._arch)
        if traced:
            traced = replace(traced, ptx=with_plain_files(traced.ptx))
        return count_instructions(ptx, self._arch, limit, traced)

    def _mark_traffic(self, entry: Compilation) -> None:
        """From a run of the launch's first blocks on the CPU."""
        assert entry.call is not None
        rebuild, kinds = self._rebuild(entry.call), tuple(kind for _, kind in entry.arguments)
        made = SavedCall(Path(entry.call.arguments_file)).restore(rebuild)
        if made.launch is None or made.device_arrays:
            return
        lowered = lower(rebuild.kernel(), kinds, self._arch, lines=True)
        if lowered.device_arrays:
            return
        counter = TrafficCounter(rebuild.kernel(), kinds, self._arch, lowered)
        accesses = counter.record(made.launch, made.args, shared_bytes=made.shared_bytes)
        for line, traffic in accesses.by_line().items() if accesses else ():
            frame = Frame(entry.call.kernel[0], line, entry.number)
            self.marks.add(frame, "traffic", _described(traffic))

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


def _described(traffic: Traffic) -> str:
    counts = {
        "loads": traffic.loads,
        "stores": traffic.stores,
        "sectors a warp request": round(traffic.sectors_per_request, 1),
        "atomics": traffic.atomics,
        "colliding": traffic.colliding_atomics,
    }
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"global memory, in {traffic.threads:,} threads: {listed}"
