import ast
import json
from pathlib import Path

import pytest

from cli_kit import commit
from kfix.measure.results import BenchReport, Check, KernelResult, Pace
from kfix.versions.baseline import Baseline
from kit import module_text

BEFORE = module_text(
    """
    STEP = 2
    TWICE = 2 * STEP

    @njit
    def scale(x, by=3):
        return x * by

    @njit
    def tidied(x):
        return scale(x) + 1

    @njit
    def plus_one(x):
        return x + 1

    @njit
    def reads_constant(x):
        return x + TWICE

    @njit
    def untouched(x):
        return x
    """
)
AFTER = (
    BEFORE.replace("STEP = 2", "STEP = 3")
    .replace("by=3", "by=4")
    .replace("scale(x) + 1", "1 + scale(x, 3)")
    .replace("return x\n", "return x  # as it was\n\n@njit\ndef added(x):\n    return x\n")
)
CALL = "[f(5) for f in (tidied, reads_constant, untouched, added)]"


def test_edits_are_compared_with_the_revision(kfix):
    commit({"k.py": BEFORE})
    Path("k.py").write_text(AFTER)
    run = kfix("bench", "k.py", "--against", "HEAD", "--call", CALL, "--output-format", "json")
    found = {kernel["name"]: kernel["equality"] for kernel in json.loads(run.out)["kernels"]}
    assert run.status == 3
    assert {name: equality["verdict"] for name, equality in found.items()} == {
        "scale": "not checked",
        "tidied": "same",
        "reads_constant": "differs",
        "added": "not checked",
    }
    assert "is 11, not 9" in found["reads_constant"]["reason"], "the earlier version is right"
    assert Path("k.py").read_text() == AFTER


@pytest.mark.parametrize(
    ("speed", "flag", "status"),
    [("slower", True, 1), ("slower", False, 0), ("inconclusive", True, 0)],
)
def test_fail_if_slower(kfix, monkeypatch, speed, flag, status):
    def measure(files, workload, limits, progress):
        (kernel,) = (kernel for kernel in files[0].kernels if kernel.changed)
        place = files[0].path, kernel.name, kernel.first_line, "cpu"
        return BenchReport((KernelResult(*place, Check("same"), Pace(speed)),), limits.tolerance)

    monkeypatch.setattr("kfix.cli.bench.measure", measure)  # tests are never timed
    Path("old.py").write_text(BEFORE)
    Path("k.py").write_text(BEFORE.replace("return x + 1", "return 1 + x"))
    words = ["bench", "k.py", "--against", "old.py", "--output-format", "markdown"]
    run = kfix(*words, *["--fail-if-slower"] * flag)
    assert run.status == status
    assert "1 kernel changed since `old.py`." in run.out
    assert "-    return x + 1\n+    return 1 + x\n" in run.out
    assert ("**1 kernel became slower.**" in run.out) == (speed == "slower")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("k.py --against HEAD", 0, "No kernel has changed since HEAD"),
        ("k.py --against nope", 2, "git knows no revision 'nope'"),
        ("k.py --against gone.py", 2, "gone.py: error: cannot read"),
        (". --against k.py", 2, "exactly one file"),
    ],
)
def test_nothing_to_compare(kfix, words, status, message):
    commit({"k.py": BEFORE, "other.py": ""})
    run = kfix("bench", *words.split())
    assert (run.status, message in run.out + run.err) == (status, True)


@pytest.mark.parametrize(
    ("text", "is_edited", "obstacle"),
    [
        ("def f():\n    'ONE'\n    return 1", False, None),
        ("def f(x):\n    return x\nif __name__:\n    x = ONE", False, None),
        ("def f():\n    return a\nfrom m import a, ONE", False, None),
        ("def f():\n    return a\nfrom m import ONE as a", True, None),
        ("def f():\n    return g()\ndef g():\n    return ONE", True, None),
        ("def f(x=A):\n    return x\nA = ONE", True, "defaults"),
        ("def f():\n    return T[0]\nT = zeros(3)\nT[0] = ONE", True, "`T` has changed"),
        ("def make():\n    s = ONE\n    def f():\n        return s", True, "`s` has changed"),
    ],
)
def test_what_counts_as_an_edit(text, is_edited, obstacle):
    baseline = Baseline(ast.parse(text), ast.parse(text.replace("ONE", "TWO")))
    line = text[: text.index("def f")].count("\n") + 1
    assert baseline.is_edited(line) == is_edited
    assert obstacle in baseline.obstacle(line) if obstacle else baseline.obstacle(line) is None
