"""What kfix made of one file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["fix", "hint", "refusal", "error"]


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


@dataclass(frozen=True)
class KernelSummary:
    name: str
    line: int  # of its first decorator
    target: str
    changed: bool = False
    calls_changed: bool = False  # it runs a kernel that was changed
    may_round: bool = False  # `fastmath` is, or may be, on in it or in what it calls


@dataclass(frozen=True)
class FileResult:
    path: str
    original: bytes
    rewritten: bytes
    encoding: str = "utf-8"
    findings: tuple[Finding, ...] = ()
    kernels: tuple[KernelSummary, ...] = ()

    @property
    def changed(self) -> bool:
        return self.rewritten != self.original

    @property
    def failed(self) -> bool:
        return any(finding.kind == "error" for finding in self.findings)
