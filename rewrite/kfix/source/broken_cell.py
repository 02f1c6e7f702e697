"""What a notebook cell that does not parse may do to the names of the others, once it is mended."""

from __future__ import annotations

import ast
import keyword
import re
import warnings
from collections.abc import Iterator, Sequence

from kfix.source.magics import NEVER, as_python

_STRING_OR_COMMENT = re.compile(r"""'[^'\n]*'|"[^"\n]*"|#.*""")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_BINDING = re.compile(
    r"""\b(?:def|class|as)[ \t]+(\w+)
      | \b(\w+)[ \t]*:=
      | \bfor\b(.*?)(?:\bin\b|$)
      | \b(?:del|global|case)\b(.*)
      | \bimport\b[ \t]*(\([^)]*|.*)
      | \b(\w+)\.(?:resize|update|setdefault|pop|clear)\b""",
    re.VERBOSE | re.MULTILINE,
)
_CALL_OR_INDEX = re.compile(r"(?<![\w.])([\w.]+)(?:(\([^()]*\))|\[[^\[\]]*\])")
_OPEN_CALL = re.compile(r"(?<![\w.])[\w.]+\(.*")
_TARGETS = re.compile(r"^(.*)(?:(?<![=!<>])|(?<=<<)|(?<=>>))=(?!=)", re.MULTILINE)
_BRACKETED_TARGETS = re.compile(r"[(\[]([^()\[\]]*)[)\]][ \t]*=(?!=)")
_MOST_NESTING = 20


def stand_in(lines: Sequence[str]) -> list[str]:
    """As many lines of Python, which never run.

    They hold the statements that can be read alone, and bind whatever the rest may bind.
    """
    read = [_statements(line) for line in lines]
    rest = (
        "" if found and all(isinstance(s, (ast.Import, ast.ImportFrom)) for s in found) else line
        for line, found in zip(lines, read, strict=True)
    )
    texts = [[ast.unparse(statement) for statement in found] for found in read]
    if names := sorted(set(_names_bound("\n".join(rest)))):
        texts[-1].append(f"[{', '.join(names)}] = ()")
    return [NEVER + "; ".join(found) if found else "" for found in texts]


def _statements(line: str) -> list[ast.stmt]:
    """Those of a line that is whole by itself, and could stand outside a function."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = as_python([line.strip()])[0].removeprefix(NEVER)
            compile(NEVER + code, "", "exec", dont_inherit=True)
            found = ast.parse(code).body
        fits = all("\n" not in ast.unparse(s) and not isinstance(s, ast.Global) for s in found)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return found if fits else []


def _names_bound(text: str) -> Iterator[str]:
    text = _STRING_OR_COMMENT.sub("", text).replace("\\\n", " ")
    places = ["".join(groups) for groups in _BINDING.findall(text)]
    for _ in range(_MOST_NESTING):  # `f(x, key=1)` binds nothing, and `a[i] = 1` changes only `a`
        text = _CALL_OR_INDEX.sub(lambda found: "0" if found[2] else found[1], text)
    places += _TARGETS.findall(_OPEN_CALL.sub("", text)) + _BRACKETED_TARGETS.findall(text)
    for name in _NAME.findall(" ".join(places)):
        if name.isidentifier() and not keyword.iskeyword(name) and name != "__debug__":
            yield name
