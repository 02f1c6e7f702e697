"""`make bench` takes an hour, so a rule that it cannot measure should fail here first."""

import sys
from pathlib import Path

import pytest

from kfix.api import all_rules

sys.path.insert(0, str(Path(__file__).parent / "benchmarks"))

import sweep


@pytest.mark.parametrize("name", [rule.name for rule in all_rules() if rule.after])
def test_the_rule_changes_its_kernel(name):
    dtype = sweep.KERNELS[name].get("dtypes", sweep.DTYPES)[0]
    original, rewritten = sweep.sources(name, dtype)
    assert original != rewritten
