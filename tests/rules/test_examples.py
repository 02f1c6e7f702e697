"""Each rule's own example is what the rule does, and the manual's page is made from them."""

from pathlib import Path
from textwrap import dedent

import pytest

from kfix.api import all_rules
from kfix.report.rules import rules_manual
from kit import PRELUDE, rewrite


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
def test_example(rule):
    result = rewrite(rule.before, allow=frozenset({"rounding"}))
    assert result.rewritten.decode().removeprefix(PRELUDE) == dedent(rule.after).strip() + "\n"
    assert rule.name in {finding.rule for finding in result.findings if finding.kind == "fix"}
    assert rule.propose.__module__ == f"kfix_rules.{rule.name.replace('-', '_')}"


def test_manual_is_current():
    page = Path(__file__).parents[2] / "docs" / "rules.md"
    assert page.read_text("utf-8") == rules_manual(all_rules()), "run `make docs`"
