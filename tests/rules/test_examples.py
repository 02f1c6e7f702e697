"""Each rule's own example is what the rule does, and the manual's page is made from them."""

from pathlib import Path
from textwrap import dedent

import pytest

from kfix.api import all_rules
from kfix.facts.functions.generated import OVERLAP
from kfix.report.rules import rules_manual
from kit import PRELUDE, rewrite


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
def test_example(rule):
    others = frozenset(other.name for other in all_rules() if other.may_lose) - {rule.name}
    others -= {"lockstep-loop"} if rule.name == "range-loop" else set()  # for which it prepares
    rounding = frozenset({"rounding", "threads"})
    helper = f"{OVERLAP.text()}\n\n" * (OVERLAP.name in rule.before)
    before = helper + dedent(rule.before).strip()
    result = rewrite(before, allow=rounding, is_measured=rule.may_lose, ignore=others)
    expected = helper + dedent(rule.after or rule.before).strip() + "\n"
    assert result.rewritten.decode().removeprefix(PRELUDE) == expected
    kind = "fix" if rule.after else "hint"
    assert rule.name in {finding.rule for finding in result.findings if finding.kind == kind}
    # The example of slice-update has short rows.
    if rule.may_lose and not rule.seldom_pays and rule.name != "slice-update":
        plain = rewrite(before, allow=rounding)
        assert {finding.kind for finding in plain.findings if finding.rule == rule.name} == {"hint"}
    assert rule.propose.__module__.split(".")[2:] == [rule.name.replace("-", "_")]


def test_manual_is_current():
    page = Path(__file__).parents[2] / "docs" / "rules.md"
    assert page.read_text("utf-8") == rules_manual(all_rules()), "run `make docs`"
