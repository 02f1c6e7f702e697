"""A quick, seeded batch of generated kernels. `make fuzz` is the long run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from kfix.api import all_rules
from platforms.needs import needs_cuda, needs_posix

FUZZ = Path(__file__).parent / "fuzz"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(FUZZ)


def run(*arguments):
    done = subprocess.run(
        [sys.executable, FUZZ / "run.py", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs_cuda
def test_generated_kernels_give_the_same_results():
    output = run("--kernels", "50", "--seed", "0", "--shrink", "10")
    assert "| Changed, compared and the same | 50 |" in output
    assert "| Target: CUDA |" in output
    assert "| Target: CPU, on threads |" in output
    assert sum(map(int, re.findall(r"known exactly \| (\d+)", output))) > 2000


@needs_posix
def test_a_missing_safety_condition_is_noticed():
    conditions = "loops can be interchanged", "a loop is serial"  # the second shows only as a race
    output = run("--sabotage", *conditions, "--kernels", "200", "--seed", "1")
    assert all(re.search(rf"\| {condition} \| \d+ \|", output) for condition in conditions)


def test_every_safety_condition_can_be_switched_off():
    from kfix.facts.loops import hazards
    from sabotage import CONDITIONS, switched_off

    real = hazards.writes_own_arrays_only
    for name, condition in CONDITIONS.items():
        with switched_off(name):
            is_replaced = hazards.writes_own_arrays_only is not real
            assert is_replaced == condition.place.endswith(":writes_own_arrays_only")


def test_every_rule_has_statements_that_tempt_it():
    from generation.generator import PRODUCTIONS
    from generation.traps import TRAPS

    tempted = {rule for production in PRODUCTIONS for rule in production.rules}
    assert tempted == {rule.name for rule in all_rules() if rule.after}
    assert tempted.isdisjoint(TRAPS)  # a label could not tell the two apart


def test_over_a_fifth_of_the_kernels_run_on_threads_and_some_calls_overlap():
    from calls import calls_for
    from generation.generator import generate, rules_that_rewrite
    from generation.traps import TRAPS
    from tally import Tally

    tally = Tally(rules_that_rewrite(), list(TRAPS))
    cases = [generate(tally.next_label(0)) for _ in range(500)]
    threaded = [case for case in cases if case.is_parallel]
    assert {case.trap for case in cases} == {"", *TRAPS}
    assert 0.2 < len(threaded) / len(cases) < 0.35
    assert sum(any(call.shared() for call in calls_for(case)) for case in threaded) > 20


def test_a_label_gives_one_case():
    from generation.generator import generate

    assert generate("3:1:element-loop") == generate("3:1:element-loop")
    assert len({generate(f"3:{n}:element-loop").source for n in range(50)}) == 50


def test_shrinking_keeps_only_what_fails():
    from dataclasses import replace

    from case import Fault, Verdict
    from generation.generator import generate
    from shrink import shrink

    source = "def f(x):\n    y = 1\n    for i in x:\n        y = abs(i // 2) + y\n    return y\n"
    failure = Verdict(fault=Fault("differs", ""))
    case, _ = shrink(
        replace(generate("0:0:flat-loop"), source=source),
        failure,
        lambda case: failure if "//" in case.source else Verdict(),
        attempts=100,
    )
    assert re.sub(r"[()]", "", case.source) == "def fx:\n    y = i // 2\n"
