import json
from pathlib import Path

import pytest

from cli_kit import SLOW, notebook
from kfix.lowering.store import Store
from kfix.measure.results import BenchReport


def test_bench_checks_the_real_rewrite(kfix):
    Path("k.py").write_text(SLOW)
    run = kfix("bench", "k.py", "--call", "f(50)", "--output-format", "json", "--html", "k.html")
    (kernel,) = json.loads(run.out)["kernels"]
    assert (run.status, kernel["name"], kernel["equality"]["verdict"]) == (0, "f", "same")
    assert Path("k.py").read_text() == SLOW
    page = Path("k.html").read_text("utf-8")
    assert "Compile time" in page


def test_wrong_rewrite_exits_3(kfix, monkeypatch):
    monkeypatch.setattr(Store, "as_elements", lambda self: [])
    Path("k.py").write_text(SLOW + "f(5)\n")
    run = kfix("bench", "k.py")
    assert run.status == 3
    assert "differs" in run.out


def test_failed_workload_exits_2(kfix):
    Path("k.py").write_text(SLOW)
    run = kfix("bench", "k.py", "--", "false")
    assert run.status == 2
    assert "error" in run.err.splitlines()[-1]


def test_notebook_runs_in_its_folder_and_is_reported_by_cell(kfix):
    Path("sub").mkdir()
    Path("sub/heat.py").write_text("ROWS = int(open('rows.txt').read())\n")
    Path("sub/rows.txt").write_text("5")
    workload = "from heat import ROWS\n!false\n%timeit -n 3 x = ROWS\ndisplay(x)"
    Path("sub/heat.ipynb").write_text(notebook(SLOW, workload, "f(3)\nblocks = "), "utf-8")
    run = kfix("bench", "sub/heat.ipynb", "--output-format", "json")
    (kernel,) = json.loads(run.out)["kernels"]
    assert (kernel["path"], kernel["cell"], kernel["line"]) == ("sub/heat.ipynb", 2, 7)
    assert (run.status, "never called" in kernel["equality"]["reason"]) == (0, True)


@pytest.mark.parametrize(
    ("setting", "words", "arch"),
    [("", "--arch 80", 80), ("arch = 75", "--arch sm_100", 100), ('arch = "sm_86"', "", 86)],
)
def test_arch_reaches_the_measurement(kfix, monkeypatch, setting, words, arch):
    asked = []

    def measure(files, workload, limits, progress):
        asked.append(limits.arch)
        return BenchReport((), limits.tolerance)

    monkeypatch.setattr("kfix.cli.bench.measure", measure)
    Path("k.py").write_text(SLOW)
    Path("pyproject.toml").write_text(f"[tool.kfix]\n{setting}\n")
    assert (kfix("bench", "k.py", *words.split()).status, asked) == (0, [arch])
    assert "such as 90 or sm_90" in kfix("tune", "k.py", "--arch", "hopper").err
