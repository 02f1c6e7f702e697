"""What kfix made of one file."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from kfix.source.notebook import Notebook

Kind = Literal["fix", "hint", "refusal", "warning", "error"]
KERNEL = "kernel"  # in place of a rule's name, for what concerns a whole kernel
NOTEBOOK = "notebook"  # likewise, for what concerns a cell


@dataclass(frozen=True, order=True)
class Finding:
    """`line` and `column` count from 1, in the file as it was read."""

    line: int
    column: int
    kind: Kind
    rule: str
    message: str
    kernel: str
    precondition: str = ""  # that a fix adds, or that would unlock a hint
    cell: int | None = None  # set only by `rewrite_source`, whose `line` then counts within it
    habit: str = field(default="", compare=False, repr=False)  # a run shows one hint of each


@dataclass(frozen=True)
class KernelSummary:
    name: str
    line: int  # of its first decorator
    target: str
    changed: bool = False
    calls_changed: bool = False  # it runs a kernel that was changed
    may_round: bool = False  # `fastmath` is, or may be, on in it or in what it calls
    reaches: frozenset[str] = frozenset()  # the file's other kernels that it may run
    selected: bool = True  # False if `--changed-since` leaves it out


@dataclass(frozen=True)
class FileResult:
    """For a notebook, the source and all line numbers are those of its script."""

    path: str
    original: bytes
    rewritten: bytes
    encoding: str = "utf-8"
    findings: tuple[Finding, ...] = ()
    kernels: tuple[KernelSummary, ...] = ()
    notebook: Notebook | None = None

    def saved(self, source: bytes) -> bytes:
        """The file's bytes, for the original source or a rewrite of it."""
        if self.notebook is None:
            return source
        return self.notebook.data if source == self.original else self.notebook.saved(source)

    def place(self, line: int) -> tuple[int | None, int]:
        """A line as its author counts it: the notebook's cell, if any, and the line there."""
        if self.notebook is None:
            return None, line
        cell, number = self.notebook.place(line)
        return cell.number, number

    def about_reading(self) -> FileResult:
        """With only the findings on code that kfix could not read."""
        names = {kernel.name for kernel in self.kernels}
        return replace(self, findings=tuple(f for f in self.findings if f.kernel not in names))

    @property
    def changed(self) -> bool:
        return self.rewritten != self.original

    @property
    def failed(self) -> bool:
        return any(finding.kind == "error" for finding in self.findings)
