"""The module around a kernel's body: imports, decorator, preconditions and comments."""

import ast
import re
from collections.abc import Iterator
from itertools import combinations

from case import RECORD, STATES, STRING, Facts, Parameter
from generation.contexts import Body, Context
from generation.draft import Draft, numpy_type, suite
from kfix.facts.functions.generated import OVERLAP

IMPORTS = "import math\n\nimport numpy as np\nfrom numba import cuda, njit, prange"


def module_text(
    draft: Draft, body: list[str], facts: Facts, is_parallel: bool, context: Context
) -> str:
    ending = [f"return {', '.join(draft.results)}"] if draft.results else []
    lines = _with_lengths(draft, [*draft.prologue, *body, *ending])
    lines = [*_precondition(draft, facts), *lines]
    kernel = context(draft, Body(lines, _options(draft), facts == "signature", is_parallel))
    code = ast.unparse(ast.parse("\n".join(kernel)))  # drops needless parentheses
    parts = [*draft.helpers, code]
    if OVERLAP.name in code:
        parts.insert(0, OVERLAP.text().rstrip())
    if draft.chance(0.3):
        parts[-1] = "\n".join(_with_comments(draft, code.splitlines()))
    text = "\n\n\n".join([IMPORTS, *parts]) + "\n"
    if draft.chance(0.05):
        text = text.replace("numpy as np", "numpy").replace("np.", "numpy.")
    return text


def _with_lengths(draft: Draft, lines: list[str]) -> list[str]:
    """Spell out the marks that `Draft.length` left."""
    text, first = "\n".join(lines), []
    for axis in sorted(set(re.findall(r"<<(\w)>>", text))):
        owners = [p for p in draft.parameters if axis in p.axes]
        if owners:
            name, position = owners[0].name, owners[0].axes.index(axis)
            is_len = position == 0 and "len" not in draft.taken and draft.chance(0.2)
            spelled = f"len({name})" if is_len else f"{name}.shape[{position}]"
            if draft.chance(0.5):
                variable = draft.fresh(axis)
                first.append(f"{variable} = {spelled}")
                spelled = variable
        else:
            spelled = draft.fresh(axis)
            draft.parameters.append(Parameter(spelled, "int64", length_of=axis))
        text = text.replace(f"<<{axis}>>", spelled)
    return [*first, *text.splitlines()]


def _options(draft: Draft) -> list[str]:
    options = ["error_model='numpy'"] * (not draft.is_cuda and draft.chance(0.06))
    return options + ["fastmath=True"] * (draft.is_smooth and draft.chance(0.1))


def _precondition(draft: Draft, facts: Facts) -> list[str]:
    """Each clause may be missing, which leaves a rule with too little to go on."""
    if facts not in ("signature", "precondition"):
        return []
    clauses = list(_type_clauses(draft)) if facts == "precondition" else []
    if draft.chance(0.8):
        clauses += _length_clauses(draft)
    if draft.chance(0.4):
        arrays = [parameter.name for parameter in draft.parameters if parameter.axes]
        clauses += [f"not {OVERLAP.name}({a}, {b})" for a, b in combinations(arrays, 2)]
    test = " and ".join(clause for clause in clauses if draft.chance(0.95))
    if not test:
        return []
    if draft.is_cuda:
        return suite(f"if not ({test})", ["print('unfit')", "return"])
    if draft.chance(0.3):
        return [f"assert {test}"]
    return suite(f"if not ({test})", ["raise ValueError('unfit')"])


def _type_clauses(draft: Draft) -> Iterator[str]:
    for parameter in draft.parameters:
        name, dtype = parameter.name, parameter.dtype
        if not parameter.axes:
            is_loose = dtype == "bool" or draft.chance(0.2)
            yield f"np.isscalar({name})" if is_loose else f"isinstance({name}, np.{dtype})"
            continue
        yield f"{name}.ndim == {len(parameter.axes)}"
        if dtype in (RECORD, STATES, STRING):
            continue
        if dtype[0] in "fi" and draft.chance(0.25):
            yield f"{name}.dtype.kind == '{dtype[0]}'"
        else:
            yield f"{name}.dtype.type is {numpy_type(dtype)}"
        if parameter.axes[1:] and parameter.layout == "C" and not draft.is_cuda:
            if draft.chance(0.3):
                yield f"{name}.flags.c_contiguous"


def _length_clauses(draft: Draft) -> Iterator[str]:
    first: dict[str, str] = {}
    for parameter in draft.parameters:
        for position, axis in enumerate(parameter.axes):
            length = f"{parameter.name}.shape[{position}]"
            known = axis if axis.isdigit() else first.setdefault(axis, length)
            if known != length:
                yield f"{length} == {known}"


def _with_comments(draft: Draft, lines: list[str]) -> Iterator[str]:
    yield from lines[:2]
    for number, line in enumerate(lines[2:]):
        if line and draft.chance(0.15):
            yield f"{line[: len(line) - len(line.lstrip())]}# above {number}"
        yield f"{line}  # beside {number}" if line and draft.chance(0.2) else line
