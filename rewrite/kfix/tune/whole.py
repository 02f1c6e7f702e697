"""The changes to all files, checked together. What breaks something is dropped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET
from kfix.discover.package import Package
from kfix.measure.observations import KernelName
from kfix.measure.trials import Trials
from kfix.measure.whole_check import Breakage, ModuleToCheck
from kfix.tune.callers import name_of
from kfix.tune.candidate import Key
from kfix.tune.marks import marked
from kfix.tune.search import Search


@dataclass(frozen=True)
class _Changed:
    search: Search
    key: Key
    affected: Mapping[KernelName, Kernel]  # itself, and the kernels that lead to it


class WholeResult:
    def __init__(self, searches: Sequence[Search], trials: Trials) -> None:
        self._searches, self._trials = searches, trials
        self.warnings: list[str] = []

    def checked(self) -> dict[int, bytes]:
        """The source of each file, by its number. Each round drops a kernel's changes or more."""
        while True:
            sources = {s.number: marked(s.best.data, s.candidates.plain) for s in self._searches}
            changes = list(self._changes())
            fault = changes and (
                self._not_compiling(changes, sources) or self._differing(changes, sources)
            )
            if not fault:
                return sources
            self._drop(*fault)

    def _changes(self) -> Iterator[_Changed]:
        for search in self._searches:
            for key in dict.fromkeys(owner for owner, _ in search.best.changes):
                kernel = search.candidates.kernels[key]
                affected = [kernel, *search.candidates.program.contexts(kernel).dependents]
                yield _Changed(search, key, {self._name(search, k): k for k in affected})

    def _name(self, search: Search, kernel: Kernel) -> KernelName:
        is_own = search.candidates.program.owns(kernel)
        return (self._trials.paths[search.number], kernel.name) if is_own else name_of(kernel)

    def _not_compiling(
        self, changes: Sequence[_Changed], sources: Mapping[int, bytes]
    ) -> tuple[Sequence[_Changed], str] | None:
        check = self._trials.check_whole(list(self._modules(changes, sources)))
        self.warnings += [
            f"{Path(failure.path).name} could not be imported to check the result ({failure.text})"
            for failure in check.unchecked
        ]
        faults = [(_suspects(changes, failure), _in_words(failure)) for failure in check.broken]
        return min(faults, key=lambda fault: len(fault[0]), default=None)

    def _modules(
        self, changes: Sequence[_Changed], sources: Mapping[int, bytes]
    ) -> Iterator[ModuleToCheck]:
        """A module that has not changed is imported only if there is something to compile."""
        by_path: dict[str, list[Kernel]] = defaultdict(list)
        for change in changes:
            for (path, _), kernel in change.affected.items():
                by_path[path].append(kernel)
        rewritten = {self._trials.paths[c.search.number]: sources[c.search.number] for c in changes}
        compiled = {signature.kernel for signature in self._trials.compiled}
        for path, kernels in by_path.items():
            if path in rewritten or any(
                k.options.signatures is not UNSET or (path, k.name) in compiled for k in kernels
            ):
                names = frozenset(kernel.name for kernel in kernels)
                is_script = not Package(kernels[0].scope.module).imports_module()
                yield ModuleToCheck(path, rewritten.get(path), names, is_script)

    def _differing(
        self, changes: Sequence[_Changed], sources: Mapping[int, bytes]
    ) -> tuple[Sequence[_Changed], str] | None:
        """The search replayed each kernel with only its own file rewritten."""
        for search in self._searches:
            for number, (key, kernel) in enumerate(search.candidates.kernels.items()):
                reached = [c for c in changes if self._name(search, kernel) in c.affected]
                foreign = [change for change in reached if change.search is not search]
                if not foreign or key not in search.candidates.seen:
                    continue
                check = self._trials.trial(
                    (search.number, number),
                    {change.search.number: sources[change.search.number] for change in reached},
                    rounding=any(c.key in c.search.best.rounds for c in reached),
                    timed=False,
                    derived=False,
                ).check
                if check.verdict == "differs":
                    return foreign, f"the result of `{kernel.name}` would differ ({check.reason})"
        return None

    def _drop(self, changes: Sequence[_Changed], reason: str) -> None:
        for search in dict.fromkeys(change.search for change in changes):
            keys = [change.key for change in changes if change.search is search]
            names = ", ".join(f"`{name}`" for name, _ in keys)
            note = f"the changes to {names} were dropped: {reason}"
            self.warnings.append(f"{search.candidates.original.path}: {note}")
            search.drop(keys, note)


def _suspects(changes: Sequence[_Changed], failure: Breakage) -> Sequence[_Changed]:
    behind = [c for c in changes if (failure.path, failure.kernel) in c.affected]
    nearby = [c for c in changes if any(path == failure.path for path, _ in c.affected)]
    return behind or nearby or changes


def _in_words(failure: Breakage) -> str:
    file = Path(failure.path).name
    if failure.kernel is None:
        return f"{file} would no longer import ({failure.text})"
    return f"`{failure.kernel}` in {file} would no longer compile ({failure.text})"
