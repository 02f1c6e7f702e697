"""Reads a CPU kernel's optimised LLVM IR."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ...inspection_results import Compiled
from .cpu_marks import CodeWalk, mark_parallelism
from .float_integers import mark_float_integers
from .internals import Compilation
from .listings import assembly_listing, llvm_listing
from .llvm_text import Module
from .reader import Reader, named_parameters


class CpuReader(Reader):
    def mark(self, entries: Sequence[Compilation], callees: Sequence[Compilation]) -> None:
        met: set[int | None] = set()
        for compilation in (*entries, *callees):
            if compilation in entries:
                walk = CodeWalk(_module(compilation), self.marks)
                walk.mark(compilation.symbol, per_element=self.is_ufunc)
                met |= walk.compilations
            elif compilation.number not in met:
                self.unused.add(compilation.number)
                continue
            mark_parallelism(compilation, self.watch, self.marks)
            mark_float_integers(compilation, self.marks)

    def complete(self, compilation: Compilation, compiled: Compiled) -> Compiled:
        function = _module(compilation).function(compilation.symbol)
        declared = function.parameters() if function else []
        code = None
        if self.language == "llvm":
            code = llvm_listing(compilation.llvm())
        elif self.language == "asm":
            code = assembly_listing(compilation.assembly())
        parameters = tuple(named_parameters(compilation, declared))
        return replace(compiled, parameters=parameters, code=code)


@cache
def _module(compilation: Compilation) -> Module:
    return Module(compilation.llvm())
