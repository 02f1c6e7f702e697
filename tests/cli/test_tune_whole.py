"""`tune` checks the changes to all files together, and drops what breaks something."""

import json
import sys
from pathlib import Path

import pytest

from kfix.tune import candidate
from kit import module_text

ROWS = """
    @njit
    def rows(x):
        for i in range(1, x.shape[0]):
            x[i] = x[i - 1] * 2.0

    @njit
    def other(x):
        for i in range(1, x.shape[0]):
            x[i] = x[i - 1] * 3.0
"""


def tune(kfix, *words):
    run = kfix("tune", "--min-gain", "0", "--write", "--output-format", "json", *words)
    assert run.status == 0, run.err
    return json.loads(run.out)


@pytest.fixture
def sabotage(monkeypatch):
    """Stands in for a fault of kfix that the trials of single kernels cannot see."""

    def replace(old, new):
        usual = candidate.Candidates.build

        def build(self, plan):
            built = usual(self, plan)
            built.data = built.data.replace(old.encode(), new.encode())
            return built

        monkeypatch.setattr(candidate.Candidates, "build", build)

    return replace


def package(user):
    Path("pkg").mkdir()
    Path("pkg/__init__.py").write_text("")
    Path("pkg/core.py").write_text(module_text(ROWS))
    Path("pkg/user.py").write_text("from .core import rows\n" + module_text(user))


@pytest.mark.parametrize(
    "caller",
    [
        '@njit("(f4[:, ::1],)")\ndef single(x):\n    rows(x)',
        'single = njit("(f4[:, ::1],)")(rows.py_func)',
    ],
    ids=["called", "recompiled"],
)
def test_signature_of_a_caller_that_never_ran_still_compiles(kfix, sabotage, caller):
    package(f'{caller}\n\nopen("ran", "w")')
    sabotage("x[i - 1, k] * 2.0", "x[i - 1, k] * (2.0 + _f8(x))")
    core = Path("pkg/core.py")
    core.write_text(core.read_text() + '\n\n@njit("f8(f8[:, :])")\ndef _f8(x):\n    return 0.0\n')
    call = "rows(np.ones((3, 7))), other(np.ones((3, 7)))"
    report = tune(kfix, "pkg/core.py", "--call", call)
    (warning,) = report["warnings"]
    assert "`rows` were dropped: `single` in user.py would no longer compile" in warning
    assert "x[i] = x[i - 1] * 2.0" in core.read_text()
    assert "x[i, k] = x[i - 1, k] * 3.0" in core.read_text()
    assert not Path("ran").exists()


def test_changes_to_two_files_are_replayed_together(kfix, sabotage):
    package("""
        @njit
        def twice(x):
            rows(x)
            rows(x)
    """)
    sabotage("x[i - 1, k] * 2.0", "x[i - 1, k] * (2.0 if len(x) < 5 else 2.5)")
    calls = "core.rows(np.ones((3, 7))); user.twice(np.ones((6, 7)))"
    workload = f"import numpy as np; from pkg import core, user; {calls}"
    report = tune(kfix, "pkg", "--", sys.executable, "-c", workload)
    assert "the result of `twice` would differ" in report["warnings"][0]
    assert Path("pkg/core.py").read_text() == module_text(ROWS)


def test_signature_with_a_named_tuple_of_the_script_is_compiled(kfix, sabotage):
    script = """
        from collections import namedtuple

        Model = namedtuple("Model", "rate")

        @njit
        def rows(x, model):
            for i in range(1, x.shape[0]):
                x[i] = x[i - 1] * 2.0
            return model.rate * RATE

        RATE = 2.0
    """
    Path("script.py").write_text(module_text(script))
    sabotage("\nRATE = 2.0", "\nRATE = None")  # a replay has the recorded value
    (warning,) = tune(kfix, "script.py", "--call", "rows(np.ones((3, 7)), Model(1))")["warnings"]
    assert "`rows` in script.py would no longer compile" in warning


def test_script_is_not_run_again_and_its_callees_still_compile(kfix, sabotage):
    script = """
        SCALE = {}
        SCALE["rows"] = 2.0
        FACTOR = SCALE["rows"]

        @njit
        def grown(row):
            return row * FACTOR

        @njit("(f8[:, ::1],)")
        def rows(x):
            for i in range(1, x.shape[0]):
                x[i] = x[i - 1] * 2.0
            return grown(x[0])

        @njit("(f8[:, ::1],)")
        def unused(x):
            for i in range(1, x.shape[0]):
                x[i] = x[i - 1] * 3.0

        log = open("runs", "a")
        print(rows(np.ones((3, 7))), file=log, flush=True)
    """
    path = Path("script.py")
    path.write_text(module_text(script))
    sabotage("x[i - 1, k] * 3.0", "x[i - 1, k] * missing")
    (warning,) = tune(kfix, "script.py")["warnings"]
    assert "`unused` in script.py would no longer compile" in warning
    assert "x[i, k] = x[i - 1, k] * 2.0" in path.read_text()
    assert "x[i] = x[i - 1] * 3.0  # kfix: ignore[element-loop]" in path.read_text()
    assert len(Path("runs").read_text().splitlines()) == 1
