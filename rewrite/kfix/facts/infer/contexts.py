"""Every way in which the package compiles or calls a kernel's body. A change must hold in all."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, reduce

from kfix.discover.call_sites import CallSite
from kfix.discover.kernels import Kernel
from kfix.discover.options import OTHER_PASSES, UNKNOWN, UNSET, Options, Target
from kfix.discover.uses import SOURCE_ATTRIBUTES, Compilation, UseFinder

_TAKEN_FROM_CALLER = ("parallel", "fastmath", "error_model", "boundscheck", "debug", *OTHER_PASSES)
_RECOMPILING_WORDS = (*SOURCE_ATTRIBUTES, "disable_compile")
_ANY_WORDS = ("def",)
_CUDA_WORDS = ("cuda",)
_PARALLEL_WORDS = ("prange", "pndindex", "parallel")


def may_be_inlined(options: Options) -> bool:
    """By Numba, which then ignores the body's own flags and signatures."""
    return options.may_be_on("inline") and options.flag("inline") != "never"


class Contexts:
    def __init__(self, kernel: Kernel, finder: UseFinder, of: Callable[[Kernel], Contexts]) -> None:
        self._kernel, self._finder, self._of = kernel, finder, of
        self.declared = kernel.options

    @property
    def calls(self) -> list[CallSite]:
        """Those that name it, from Python and from kernels, in any module of the package."""
        return self._finder.uses(self._kernel).calls

    @property
    def is_first_class(self) -> bool:
        """Whether it is passed on, stored or returned, so that it has calls that do not name it."""
        return self._finder.uses(self._kernel).escapes

    @property
    def has_signatures_read(self) -> bool:
        """As in `njit(f.signatures[0])`, which a further signature would change."""
        return self._finder.uses(self._kernel).reads_signatures

    @property
    def compilations(self) -> list[Compilation]:
        """The calls that compile it, as `njit(f.py_func)` and `f.compile(signature)` do."""
        uses = self._finder.uses(self._kernel)
        return [*uses.compilations, *uses.added_signatures]

    @property
    def is_recompiled(self) -> bool:
        """As in `njit(parallel=True)(f.py_func)`."""
        return self._compiled != self.declared

    @cached_property
    def options(self) -> Options:
        """What all compilations of the body have in common."""
        options = self._compiled
        if not may_be_inlined(options):
            return options
        unseen = Options("njit", options.target)
        for theirs in (unseen, *(self._of(caller)._compiled for caller in self.inlined_into)):
            differing = (name for name in _TAKEN_FROM_CALLER if _differ(options, theirs, name))
            options = replace(options, flags={**options.flags, **dict.fromkeys(differing, UNKNOWN)})
        return options if options.signatures is UNSET else replace(options, signatures=UNKNOWN)

    @cached_property
    def inlined_into(self) -> list[Kernel]:
        """The kernels that Numba copies the body into, directly or by way of others."""
        found = [self._kernel]
        for kernel in found:
            if may_be_inlined(self._of(kernel)._compiled):
                callers = (site.caller for site in self._of(kernel)._sites(_PARALLEL_WORDS))
                found += dict.fromkeys(c for c in callers if c and c not in found)
        return found[1:]

    @cached_property
    def cuda_caller(self) -> Kernel | None:
        """A CUDA function that reaches this CPU kernel, and so has it compiled for the device."""
        if self.declared.target is Target.CUDA or not self._finder.package.holds(_CUDA_WORDS):
            return None
        callers = (caller for _, caller in self._compiled_calls(_CUDA_WORDS))
        return next((c for c in callers if self._of(c)._compiled.target is not Target.CPU), None)

    @cached_property
    def may_use_mlir(self) -> bool:
        """Whether numba-cuda-mlir may compile it, whose `cuda` otherwise passes for Numba's."""
        return self._finder.package.may_import("numba_cuda_mlir")

    @cached_property
    def prange_caller(self) -> Kernel | None:
        """A kernel that may run this one on a worker thread, where an exception can vanish."""
        if not self._finder.package.holds(_PARALLEL_WORDS):
            return None
        for site, caller in self._compiled_calls(_PARALLEL_WORDS):
            options = self._of(caller).options
            is_threaded_ufunc = options.flag("target") in ("parallel", UNKNOWN)
            if options.decorator.endswith("vectorize") and is_threaded_ufunc:
                return caller
            if site.may_be_in_prange and options.may_be_on("parallel"):
                return caller
        return None

    @cached_property
    def unnamed_caller(self) -> Kernel | None:
        """A kernel that calls a function that it was handed, which may be this one."""
        sites = self._finder.calls_of_unknown_functions(_ANY_WORDS) if self.is_first_class else ()
        return next((site.caller for site in sites), None)

    @cached_property
    def callers(self) -> list[Kernel]:
        """The kernels that name it or, if it is passed around, call a function they were handed."""
        found = (site.caller for site in self._sites(_ANY_WORDS))
        return [caller for caller in dict.fromkeys(found) if caller and caller is not self._kernel]

    @cached_property
    def opaque_calls(self) -> list[CallSite]:
        """Those that lead here, at any depth, from compiled code that kfix does not read."""
        sites = (site for k in (self._kernel, *self.dependents) for site in self._of(k).calls)
        return [site for site in sites if site.opaque_caller]

    @cached_property
    def dependents(self) -> list[Kernel]:
        """The kernels whose compilation may compile this one, at any depth."""
        return list(dict.fromkeys(caller for _, caller in self._compiled_calls(_ANY_WORDS)))

    @cached_property
    def _compiled(self) -> Options:
        kernel, finder = self._kernel, self._finder
        if not kernel.runs_as_python and not finder.package.holds(_RECOMPILING_WORDS):
            return self.declared
        uses = finder.uses(kernel)
        others = (c.options for c in uses.compilations if c.options != self.declared)
        common = reduce(Options.merged, others, self.declared)
        return replace(common, signatures=UNKNOWN) if uses.lifts_signatures else common

    def _sites(self, words: tuple[str, ...]) -> Iterator[CallSite]:
        yield from self.calls
        if self.is_first_class:
            yield from self._finder.calls_of_unknown_functions(words)

    def _compiled_calls(self, words: tuple[str, ...]) -> Iterator[tuple[CallSite, Kernel]]:
        """Each call by a kernel that leads here, at any depth."""
        reached = [self._kernel]
        for kernel in reached:
            for site in self._of(kernel)._sites(words):
                if caller := site.caller:
                    yield site, caller
                    reached += [caller] * (caller not in reached)


def _differ(first: Options, second: Options, flag: str) -> bool:
    is_off = not (first.may_be_on(flag) or second.may_be_on(flag))
    return not is_off and first.flag(flag) != second.flag(flag)
