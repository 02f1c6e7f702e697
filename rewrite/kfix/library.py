"""kfix from Python: text in, text out. See docs/library.md."""

from __future__ import annotations

import os
import tokenize
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kfix import api
from kfix.config import checks
from kfix.errors import InputError
from kfix.report.diff import diff_text
from kfix.results import FileResult, Finding
from kfix.settings import Settings


@dataclass(frozen=True)
class Rewrite:
    source: str  # with the changes made
    diff: str  # empty if there are none
    findings: tuple[Finding, ...]  # in the order of the text that was given
    changed_kernels: tuple[str, ...]  # their qualified names

    @property
    def changed(self) -> bool:
        return bool(self.diff)


def rewrite_source(
    source: str,
    *,
    path: str | os.PathLike[str] | None = None,
    select: Collection[str] | None = None,
    ignore: Collection[str] = (),
    allow: Collection[Literal["rounding", "threads"]] = (),
    index_bits: Literal[32, 64] = 32,
    line_length: int | None = None,
    wrappers: Mapping[str, str] | None = None,
) -> Rewrite:
    """Rewrite the kernels in a module's text, or in a notebook's if `path` ends in `.ipynb`.

    Nothing is run or written. `path` names the text and locates the rest of its package.
    Raises InputError for text that does not parse, and for a bad argument.
    """
    _check(
        select=_listed(select),
        ignore=_listed(ignore),
        allow=_listed(allow),
        index_bits=index_bits,
        line_length=line_length,
        wrappers=dict(wrappers or {}),
    )
    settings = Settings(
        None if select is None else frozenset(select),
        frozenset(ignore),
        frozenset(allow),
        index_bits,
        line_length,
        wrappers or {},
    )
    file = None if path is None else Path(path)
    encoding = _declared_encoding(source)
    try:
        data = source.encode(encoding)
    except (UnicodeError, LookupError):
        raise InputError(f"the text cannot be saved as {encoding}", str(file or "")) from None
    result = api.rewrite_bytes(data, file, settings)
    return Rewrite(
        result.saved(result.rewritten).decode(encoding),
        diff_text(result),
        tuple(_placed(finding, result) for finding in sorted(result.findings)),
        tuple(kernel.name for kernel in result.kernels if kernel.changed),
    )


def _listed(words: Collection[str] | None) -> object:
    """A lone string stays one, to be refused: its letters are not what was meant."""
    return words if words is None or isinstance(words, str) else list(words)


def _check(**arguments: object) -> None:
    known = checks(lambda: [rule.name for rule in api.all_rules()])
    for name, value in arguments.items():
        if value not in (None, []) and (complaint := known[name.replace("_", "-")](value)):
            raise InputError(f"{name}: {complaint}")


def _declared_encoding(source: str) -> str:
    """kfix reads bytes as Python does, so they must be in the encoding that they declare."""
    lines = source.encode("ascii", "replace").splitlines(keepends=True)
    try:
        return tokenize.detect_encoding(iter(lines).__next__)[0]
    except SyntaxError:
        return "utf-8"  # reading it reports the fault


def _placed(finding: Finding, result: FileResult) -> Finding:
    cell, line = result.place(finding.line)
    return replace(finding, cell=cell, line=line)
