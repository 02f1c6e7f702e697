"""One Python file as lines of text, and the way back to its exact bytes."""

from __future__ import annotations

import ast
import codecs
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain

from kfix import limits
from kfix.errors import InputError
from kfix.source.newer_syntax import syntax_complaint

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


@dataclass(frozen=True)
class Splice:
    """Lines `first` to `last` (from 1, inclusive) become `lines`; `last < first` inserts."""

    first: int
    last: int
    lines: Sequence[str]


class SourceText:
    """Decoded source. `lines` have no line ends; `spliced` puts the file's own back."""

    def __init__(self, data: bytes, path: str) -> None:
        self.data, self.path = data, path
        if len(data) > limits.CODE_BYTES:
            raise InputError(limits.TOO_MUCH_CODE, path)
        if b"\0" in data:
            wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            kind = "saved as UTF-16, which Python cannot read" if wide else "binary, not Python"
            raise InputError(f"the file is {kind}", path)
        self.encoding, text = _decode(data, path)
        pairs = _LINE.findall(text)
        if pairs[-1] == ("", ""):
            pairs.pop()
        self.lines: list[str] = [line for line, _ in pairs]
        self._ends: list[str] = [end for _, end in pairs]

    @cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # invalid escapes are not ours to report
                return ast.parse("\n".join(self.lines) + "\n")
        except SyntaxError as error:
            place = (error.lineno or 0, error.offset or 0)
            line = "".join(self.lines[place[0] - 1 : place[0]])
            raise InputError(syntax_complaint(error, line), self.path, *place) from None
        except (RecursionError, MemoryError):
            raise InputError("nested too deeply for Python to parse", self.path) from None

    def column(self, line: int, byte_offset: int) -> int:
        """Characters before an `ast` column, which counts UTF-8 bytes."""
        text = self.lines[line - 1]
        return byte_offset if text.isascii() else len(text.encode()[:byte_offset].decode())

    def between(self, start: tuple[int, int], end: tuple[int, int]) -> str:
        """The text from one `ast` position to another."""
        lines = self.lines[start[0] - 1 : end[0]]
        lines[-1] = lines[-1][: self.column(*end)]
        lines[0] = lines[0][self.column(*start) :]
        return "\n".join(lines)

    def indent(self, line: int) -> str:
        text = self.lines[line - 1]
        return text[: len(text) - len(text.lstrip(" \t"))]

    def require_saveable(self, splice: Splice) -> None:
        """Raises UnicodeError if the file's encoding cannot hold it."""
        if not self._encodes_as_read:
            raise UnicodeError(f"{self.encoding} would not save the other lines as they are")
        "\n".join(splice.lines).encode(self.encoding)

    @cached_property
    def _encodes_as_read(self) -> bool:
        return "".join(map(str.__add__, self.lines, self._ends)).encode(self.encoding) == self.data

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The file's bytes with `splices` applied. Raises UnicodeError if they cannot be saved."""
        lines, ends = list(self.lines), list(self._ends)
        for splice in sorted(splices, key=lambda s: (s.first, s.last), reverse=True):
            self.require_saveable(splice)
            span = slice(splice.first - 1, splice.last)
            ends[span] = self._line_ends(splice)
            lines[span] = splice.lines
        return "".join(map(str.__add__, lines, ends)).encode(self.encoding)

    def _line_ends(self, splice: Splice) -> list[str]:
        span = slice(splice.first - 1, splice.last)
        old = self._ends[span]
        nearby = chain(old, self._ends)
        ends = [next((end for end in nearby if end), "\n")] * len(splice.lines)
        if len(set(old) - {""}) > 1:
            matcher = SequenceMatcher(None, self.lines[span], splice.lines, autojunk=False)
            for was, now, size in matcher.get_matching_blocks():
                ends[now : now + size] = [end or ends[0] for end in old[was : was + size]]
        if old and not old[-1]:
            ends[-1] = ""
        return ends


def comments_in(lines: Sequence[str], first: int = 1) -> dict[int, str]:
    """The comment on each line that has one; `lines` must start with a statement."""
    if not any("#" in line for line in lines):
        return {}
    tokens = tokenize.generate_tokens(io.StringIO("\n".join(lines) + "\n").readline)
    return {
        token.start[0] + first - 1: token.string.rstrip()
        for token in tokens
        if token.type == tokenize.COMMENT
    }


def _decode(data: bytes, path: str) -> tuple[str, str]:
    try:
        encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
    except SyntaxError as error:
        if not error.msg.startswith("invalid or missing"):
            raise InputError(error.msg, path, 1) from None
        encoding = "utf-8"  # decoding fails below, with the line
    try:
        return encoding, data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"not valid {encoding}; save it as UTF-8 or declare its encoding"
        raise InputError(message, path, line) from None
    except LookupError:
        raise InputError(f"{encoding} is not a text encoding", path, 1) from None
