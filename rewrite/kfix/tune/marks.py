"""`# kfix: ignore[...]` on what plain kfix would change, but tune has turned down."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Collection

from kfix.results import FileResult
from kfix.source.suppression import DIRECTIVE
from kfix.source.text import SourceText, Splice, comments_in

_MOST_ROUNDS = 6  # silencing a rule can let its fallback in


def marked(data: bytes, plain: Callable[[bytes], FileResult], untried: Collection[str]) -> bytes:
    """Nothing was turned down in the kernels named as `untried`."""
    for _ in range(_MOST_ROUNDS):
        result = plain(data)
        fixes = [f for f in result.findings if f.kind == "fix" and f.kernel not in untried]
        if not (result.changed and fixes):
            break
        source = SourceText(data, result.path)
        rules: dict[int, list[str]] = defaultdict(list)
        for finding in fixes:
            rules[_line_for_comment(source, finding.line)].append(finding.rule)
        comments = comments_in(source.lines)
        data = source.spliced(
            Splice(n, n, [_silenced(source.lines[n - 1], comments.get(n, ""), names)])
            for n, names in rules.items()
        )
    return data


def _line_for_comment(source: SourceText, line: int) -> int:
    """The end of the statement or its header: earlier lines may end in a backslash or a string."""
    statement = next(
        n for n in ast.walk(source.tree) if isinstance(n, ast.stmt) and n.lineno == line
    )
    header = getattr(statement, "test", None) or getattr(statement, "iter", None) or statement
    return header.end_lineno or line


def _silenced(line: str, comment: str, rules: list[str]) -> str:
    known = DIRECTIVE.search(comment)
    names = dict.fromkeys([*((known[1] or "").replace(",", " ").split() if known else ()), *rules])
    directive = f"# kfix: ignore[{', '.join(names)}]"
    return line.replace(known[0], directive) if known else f"{line.rstrip()}  {directive}"
