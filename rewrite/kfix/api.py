"""The functions that the command line and the library are built on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kfix import limits
from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.discover.signs import has_sign_of_numba
from kfix.discover.wrappers.hints import wrapper_hints
from kfix.errors import InputError
from kfix.results import NOTEBOOK, FileResult, Finding
from kfix.settings import Settings
from kfix.source.finder import is_notebook
from kfix.source.newer_syntax import newer_feature, syntax_complaint
from kfix.source.text import SourceText

if TYPE_CHECKING:
    from kfix.rule import Rule
    from kfix.source.notebook import Notebook


def all_rules() -> tuple[Rule, ...]:
    from kfix_rules import RULES  # with the analyses; a file without kernels needs none of it

    return RULES


def rewrite_bytes(
    data: bytes, path: Path | None = None, settings: Settings | None = None, name: str | None = None
) -> FileResult:
    """Rewrite one file's contents; `path` locates the rest of its package. Raises InputError."""
    settings = settings or Settings()
    name = name or (path.as_posix() if path else "-")
    notebook = _notebook(data, name)
    if not notebook and _is_large_table(data):
        return FileResult(name, data, data)
    with _placing_errors(name, notebook):
        module, kernels = _read(notebook.script if notebook else data, name, path, settings)
        source = module.source
        if kernels.found or kernels.borrowed:
            from kfix.engine.rewriter import Rewriter
            from kfix.facts.infer.program import Program

            result = Rewriter(Program(module, kernels), all_rules(), settings).result()
        else:
            result = FileResult(name, source.data, source.data, source.encoding)
    hints = wrapper_hints(kernels.unread, source, settings)
    result = replace(result, findings=(*result.findings, *hints))
    if notebook:
        warnings = _broken_cells(notebook, bool(result.kernels))
        result = replace(result, findings=(*result.findings, *warnings))
        notebook.changed_cells(result.rewritten)  # raises if the rewrite cannot be saved
    return replace(result, notebook=notebook)


def is_foreign(data: bytes, path: Path, settings: Settings) -> bool:
    """Whether a file cannot be parsed and shows no sign of Numba, as a Python 2 script."""
    if has_sign_of_numba(data, path, settings.wrappers):
        return False
    try:
        _kernel_texts(data, path, settings)
    except InputError:
        return True
    return False


def touched_kernels(
    data: bytes, earlier: bytes | None, path: Path, settings: Settings
) -> frozenset[str]:
    """The names of the kernels that are new, or whose text is. Moving one does not count."""
    texts = _kernel_texts(data, path, settings)
    if texts and earlier is not None:
        with suppress(InputError):  # what did not parse had no kernels
            texts -= _kernel_texts(earlier, path, settings)
    return frozenset(name for name, _ in texts)


def _kernel_texts(data: bytes, path: Path, settings: Settings) -> set[tuple[str, str]]:
    notebook = _notebook(data, path.as_posix())
    if not notebook and _is_large_table(data):
        return set()
    with _placing_errors(path.as_posix(), notebook):
        module, kernels = _read(
            notebook.script if notebook else data, path.as_posix(), path, settings
        )
    spans = [(k.name, k.first_line, k.node.end_lineno) for k in kernels.found]
    spans += [(b.name, b.call.lineno, b.call.end_lineno) for b in kernels.borrowed]
    return {(name, "\n".join(module.source.lines[first - 1 : last])) for name, first, last in spans}


def _is_large_table(code: bytes) -> bool:
    """Generated data may be past the limit, but with no sign of a kernel it is no fault."""
    return len(code) > limits.CODE_BYTES and not (
        b"jit" in code or b"vectorize" in code or re.search(rb"[\r\n][ \t]*@", code)
    )


def _read(code: bytes, name: str, path: Path | None, settings: Settings) -> tuple[Module, Kernels]:
    module = Module(SourceText(code, name), path)
    return module, Kernels(module, settings.wrappers)


def _notebook(data: bytes, name: str) -> Notebook | None:
    if not is_notebook(name):
        return None
    from kfix.source.notebook import Notebook

    return Notebook(data, name)


def _broken_cells(notebook: Notebook, has_kernels: bool) -> Iterator[Finding]:
    """Half-written cells are usual, and matter only where they may hide a kernel or a fact."""
    for cell in notebook.cells:
        may_compile = re.search("jit|vectorize", cell.text)
        if cell.fault and (has_kernels or may_compile):
            number = min(cell.fault.lineno or 1, len(cell.python))
            text = "".join(cell.text.splitlines()[number - 1 : number])
            line, complaint = cell.start + number - 1, syntax_complaint(cell.fault, text)
            if may_compile and newer_feature(text):  # it may well run, and call the other kernels
                raise notebook.error_at(line, complaint)
            message = f"this cell is skipped ({complaint})"
            yield Finding(line, cell.fault.offset or 1, "warning", NOTEBOOK, message, "")


@contextmanager
def _placing_errors(name: str, notebook: Notebook | None) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("nested too deeply for kfix to read", name) from None
    except InputError as error:
        if notebook and error.line:
            raise notebook.error_at(error.line, error.message) from None
        raise
