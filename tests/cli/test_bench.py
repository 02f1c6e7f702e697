import json
from pathlib import Path

from cli_kit import SLOW
from kfix.lowering.store import Store


def test_bench_checks_the_real_rewrite(kfix):
    Path("k.py").write_text(SLOW)
    run = kfix("bench", "k.py", "--call", "f(50)", "--output-format", "json")
    (kernel,) = json.loads(run.out)["kernels"]
    assert (run.status, kernel["name"], kernel["equality"]["verdict"]) == (0, "f", "same")
    assert Path("k.py").read_text() == SLOW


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
