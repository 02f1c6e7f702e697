"""What hints say: no guess as if it were a fact, and nothing twice in one kernel."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kfix.conditions.condition import Condition
from kfix.conditions.types import Rank
from kfix.engine.costs import WORTH_A_HINT
from kfix.engine.hints import Hint
from kfix.engine.steps import Declined, Outcome
from kfix.rule import Rule, StillAllocates
from kfix.syntax.tree import index_items, walk


@dataclass(frozen=True)
class Told:
    rule: Rule
    places: Sequence[ast.stmt]  # it is shown at the first
    text: str
    precondition: str = ""

    @property
    def message(self) -> str:
        more = len(self.places) - 1
        return self.text + f" (and {more} more line{'s' * (more > 1)})" * bool(more)


def about_preconditions(hints: Sequence[Hint], outcome: Outcome) -> Iterator[Told]:
    """A trial guesses ranks, lengths and dtypes. Only `tune` can tell whether a guess is right."""
    groups: dict[tuple[str, str], list[Hint]] = defaultdict(list)
    for hint in sorted(hints, key=lambda hint: hint.place.lineno):
        is_shown = all(_is_shown(condition, outcome) for condition in hint.conditions)
        groups[hint.rule.name, hint.precondition * is_shown].append(hint)
    for (_, precondition), (first, *others) in groups.items():
        places = [hint.place for hint in (first, *others)]
        if outcome.wasted_at(*places) < WORTH_A_HINT:
            continue
        if precondition:
            text = f"could {first.action}, given `assert {precondition}`"
        else:
            paths = sorted({str(p) for condition in first.conditions for p in condition.subjects})
            listed = ", ".join(f"`{path}`" for path in paths) or "its arguments"
            text = f"`kfix tune` could {first.action}, depending on what calls pass for {listed}"
        yield Told(first.rule, places, text, precondition)


def about_allocations(declined: Sequence[Declined], outcome: Outcome) -> Iterator[Told]:
    """One hint for all that a kernel's loops still allocate on every turn, at the costliest."""
    found: dict[ast.stmt, tuple[Rule, StillAllocates]] = {}
    for each in sorted(declined, key=lambda d: (-outcome.wasted_at(d.place), d.place.lineno)):
        if isinstance(each.refusal, StillAllocates) and each.refusal.on_every_turn and each.is_hot:
            found.setdefault(each.place, (each.rule, each.refusal))
    if outcome.wasted_at(*found) < WORTH_A_HINT:
        return
    for place, (rule, left) in list(found.items())[:1]:
        here = (d for d in declined if d.place is place and d.rule is rule)
        own = (d.refusal.reason for d in here if not isinstance(d.refusal, StillAllocates))
        why = left.why or next(own, "write it into an array made before the loop, if none is kept")
        yield Told(rule, list(found), f"{left.what} allocates on every turn: {why}")


def _is_shown(condition: Condition, outcome: Outcome) -> bool:
    """Whether the kernel spells out the axes that it asks for. `x[i]` may be a row or a number."""
    if not isinstance(condition, Rank) or condition.path.steps:
        return False
    name = condition.path.parameter
    written = [
        index_items(node)
        for node in walk(outcome.function)
        if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == name
    ]
    counts = [len(items) for items in written if items[1:]]
    return max(counts, default=0) == condition.rank
