"""The habits of a file that new code should follow."""

from __future__ import annotations

import ast

from kfix.source.text import SourceText
from kfix.syntax.tree import walk

_USUAL_LENGTHS = (88, 100, 120)


def line_length(source: SourceText) -> int:
    """The shortest of the usual limits that nearly all of the file keeps to."""
    lengths = sorted(map(len, source.lines)) or [0]
    longest = lengths[len(lengths) * 99 // 100]
    return next((limit for limit in _USUAL_LENGTHS if longest <= limit), _USUAL_LENGTHS[-1])


def quote(source: SourceText) -> str:
    text = "\n".join(source.lines).replace('"""', "").replace("'''", "")
    code = "\n".join(line.partition("#")[0] for line in text.split("\n"))
    return "'" if code.count("'") > code.count('"') + 1 else '"'


def spellings(source: SourceText, function: ast.FunctionDef) -> dict[str, str]:
    """How names are typed: `ast` folds look-alikes, such as the micro sign and mu."""
    return {
        node.id: source.between(
            (node.lineno, node.col_offset), (node.lineno, node.end_col_offset or 0)
        )
        for node in walk(function)
        if isinstance(node, ast.Name) and not node.id.isascii()
    }
