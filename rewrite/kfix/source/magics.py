"""A notebook cell as plain Python, line for line.

IPython's own transformer would hide `%time x = f()` in a string, though it binds a name and calls
a kernel. It would also make the hook import IPython.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence

NEVER = "if False: "
_MASK = "pass  # IPython"
# A star import that cannot be read makes kfix distrust the names that it may rebind.
_MAY_REBIND = f"{NEVER}from an_ipython_magic import *"
_REBINDING_MAGICS = {"run", "pylab", "store"}
_PYTHON_CELLS = {"time", "timeit", "capture", "prun"}
_TIMERS = {"time", "timeit", "prun"}
_AUTOMAGICS = (
    "cat|cd|conda|cp|env|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|pylab|rm|run|time|timeit"
)

_FUTURE = re.compile(r"from __future__ import [\w, ]+(#.*)?")  # any cell may start with one
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_LINE_MAGIC = re.compile(
    rf"""(?P<indent>\s*)
    (?: (?P<target>[\w.,*()\[\] ]+=\s*)? (?: %(?P<name>\w+) | ! )
      | (?P<bare>{_AUTOMAGICS})(?=\s+[^=\s])
      | [?,;/]
      | [\w.*%]+\?\??\s*$
    )(?P<rest>.*)""",
    re.VERBOSE,
)
_TIMER_OPTIONS = re.compile(r"(?:\s+(?:-[a-z]*[nrpslTD]\s*\S+|--?[a-z][a-z-]*)(?=\s))*\s*")


def as_python(lines: Sequence[str]) -> list[str]:
    """As many lines, with Python in place of each magic. Raises SyntaxError for any other fault."""
    python = [_MASK if _FUTURE.fullmatch(line) else line for line in lines]
    first = next((number for number, line in enumerate(lines) if line.strip()), None)
    if first is None:
        return python
    if magic := _CELL_MAGIC.match(lines[first]):
        if magic[1] not in _PYTHON_CELLS:
            return [""] * len(lines)
        python[first] = _MASK
    elif indent := lines[first].removesuffix(lines[first].lstrip()):
        if _fault(lines):  # IPython takes the first line's indentation off every line
            python = [line.removeprefix(indent) for line in python]
    # The parser finds the magics, since `%` may also start a line within brackets or a string.
    while fault := _fault(python):
        number = min(fault.lineno or 1, len(python)) - 1
        magic = _LINE_MAGIC.match(python[number])
        if magic is None or _stand_in(magic) == python[number]:
            raise fault
        python[number] = _stand_in(magic)
        while lines[number].endswith("\\") and number + 1 < len(lines):
            number += 1
            python[number] = "# IPython"
    return python


def _stand_in(magic: re.Match[str]) -> str:
    indent, target, name = magic["indent"], magic["target"] or "", magic["name"] or magic["bare"]
    if name in _TIMERS:
        timed = target + _TIMER_OPTIONS.sub("", magic["rest"], count=1)
        if timed.strip() and not _fault([timed]):
            return indent + timed
    if target and not _fault([f"{target}0"]):
        return f"{indent}{target}object()"
    return _MAY_REBIND if name in _REBINDING_MAGICS and not indent else indent + _MASK


def _fault(lines: Sequence[str]) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse("\n".join(lines) + "\n")
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "nested too deeply for Python to parse")
    return None
