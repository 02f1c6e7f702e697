"""The functions that the command line is built on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.errors import InputError
from kfix.results import FileResult
from kfix.settings import Settings
from kfix.source.text import SourceText

if TYPE_CHECKING:
    from kfix.rule import Rule


def all_rules() -> tuple[Rule, ...]:
    from kfix_rules import RULES  # with the analyses; a file without kernels needs none of it

    return RULES


def rewrite_bytes(
    data: bytes, path: Path | None = None, settings: Settings | None = None, name: str | None = None
) -> FileResult:
    """Rewrite one file's contents; `path` locates the rest of its package. Raises InputError."""
    settings = settings or Settings()
    source = SourceText(data, name or (path.as_posix() if path else "-"))
    try:
        module = Module(source, path)
        kernels = Kernels(module, settings.wrappers)
        if not kernels.found and not kernels.borrowed:
            return FileResult(source.path, data, data, source.encoding)
        from kfix.facts.program import Program
        from kfix.rewriter import Rewriter

        return Rewriter(Program(module, kernels), all_rules(), settings).result()
    except RecursionError:
        raise InputError("nested too deeply for kfix to read", source.path) from None
