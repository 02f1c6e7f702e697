import json
from pathlib import Path

import pytest

from kfix import api
from kfix.report import inspect_answers

SOURCE = """\
from numba import njit


@njit
def scale(x, by):
    for i in range(len(x)):
        x[i] /= by[i]
"""


def test_signature_takes_the_place_of_the_workload(kfix):
    Path("k.py").write_text(SOURCE + '\n\nif __name__ == "__main__":\n    raise SystemExit(1)\n')
    signatures = ["--signature", "scale(f8[::1], f8[::1])", "--signature", "(f4[:], f4[:])"]
    run = kfix("inspect", "k.py", *signatures, "--output-format", "json", "--show", "asm")
    report = json.loads(run.out)
    assert (run.status, report["version"], report["errors"]) == (0, 1, [])
    packed, strided = report["kernels"]
    assert packed["signature"] == "(x: float64[::1], by: float64[::1])"
    assert [mark["obstacle"] for mark in packed["original"]["marks"]] == ["zero-check"]
    assert strided["original"]["marks"][0]["kind"] == "non-contiguous"
    assert "scale:" in packed["original"]["code"]
    assert "cpython" not in packed["original"]["code"]


def test_notebook_lines_count_within_the_cell_and_a_bad_signature_exits_2(kfix):
    sources = ["import numpy as np\nimport math", SOURCE]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    Path("n.ipynb").write_text(json.dumps({"cells": cells}))
    signatures = ["--signature", "scale(f8[::1], f8[::1])", "--signature", "scale(f8, f8)"]
    run = kfix("inspect", "n.ipynb", *signatures, "--html", "page.html")
    assert run.status == 2
    assert "does not compile (TypingError" in " ".join(run.out.split())
    assert run.out.startswith("n.ipynb:cell 2:4 scale(")
    assert "line 6: zero-check" in run.out
    assert "it checks a divisor for zero" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--show", "c"], "--show takes one of llvm, asm, ptx, sass"),
        (["--output-format", "sarif"], "text or json"),
        (["--signature", "other(f8)"], "no module-level kernel is named other; there are scale"),
        (["--signature", "scale f8"], "is not like"),
        (["--signature", "scale(f8)", "--call", "1"], "give one or the other"),
        (["--", "false"], "the workload failed"),
    ],
)
def test_bad_usage_exits_2(kfix, words, complaint):
    Path("k.py").write_text(SOURCE)
    run = kfix("inspect", "k.py", *words)
    assert run.status == 2
    assert complaint in run.err


def test_file_without_kernels_is_not_run(kfix):
    Path("k.py").write_text("raise SystemExit(1)\n")
    run = kfix("inspect", "k.py")
    assert run.status == 0
    assert "No kernels" in run.out


def test_every_rule_that_answers_a_mark_exists():
    named = {rule for advice in inspect_answers.ADVICE.values() for rule in advice.rules}
    assert named - {rule.name for rule in api.all_rules()} == set()
