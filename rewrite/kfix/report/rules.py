"""The rules' own documentation, for `kfix rules` and for the manual."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from textwrap import dedent, fill

from kfix.discover.options import Target
from kfix.facts.functions.generated import OVERLAP, SAME_VIEW
from kfix.rule import Rule

MEASURED = Path(__file__).with_name("rule_ranges.json")  # written by `make bench`
_OVERLAP_NOTE = (
    "Numba cannot ask whether two arrays overlap. Copy this function into the module as it is, and"
    " kfix reads `assert not _overlap(a, b)` as a fact:"
)
_SAME_VIEW_NOTE = (
    "Where each element is read only to compute its own counterpart, `f(x, x)` can stay. With this"
    " function as well, write `assert not _overlap(a, b) or _same_view(a, b)`:"
)


def rule_list(rules: Sequence[Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    return "".join(f"{r.name:{width}}  {_target(r):4}  {r.summary}\n" for r in rules)


def rule_page(rule: Rule) -> str:
    """Markdown, which reads well enough in a terminal."""
    parts = [
        f"## {rule.name}",
        _paragraph(rule.summary),
        _paragraph(f"**Why.** {rule.why}"),
        _code(rule.before),
        *(["becomes", _code(rule.after)] if rule.after else ["gets a hint, and is not changed."]),
        _paragraph(f"**Safety.** {rule.safety}"),
    ]
    if measured := json.loads(MEASURED.read_text()).get(rule.name):
        counts = measured.pop("counts", "instructions")
        unit = f"as few {counts}" if rule.target is Target.CUDA else "as fast"
        least, most = (f"{gain:g}x ({where})" for gain, where in measured.values())
        parts.append(_paragraph(f"**Measured.** From {least} to {most} {unit}."))
    if rule.may_lose:
        parts.append(
            "Where it can lose, plain `kfix` only hints at it, and `kfix tune` measures it first."
        )
    if "`_overlap`" in rule.safety:
        parts += [_paragraph(_OVERLAP_NOTE), _code(OVERLAP.text())]
        parts += [_paragraph(_SAME_VIEW_NOTE), _code(SAME_VIEW.text())]
    return "\n\n".join(parts) + "\n"


def rules_manual(rules: Sequence[Rule]) -> str:
    intro = "`kfix rules NAME` prints the same. This page is made from the rules by `make docs`."
    table = "".join(f"| [{r.name}](#{r.name}) | {_target(r)} | {r.summary} |\n" for r in rules)
    head = f"# Rules\n\n{intro}\n\n| Rule | Target | What it does |\n|---|---|---|\n{table}"
    return "\n".join([head, *map(rule_page, rules)])


def _target(rule: Rule) -> str:
    return rule.target.value if rule.target else "both"


def _paragraph(text: str) -> str:
    return fill(" ".join(text.split()), 100, break_on_hyphens=False)


def _code(text: str) -> str:
    return f"```python\n{dedent(text).strip()}\n```"
