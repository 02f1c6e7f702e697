"""How `make trial` counts and compares. It needs a network itself, so it is not run here."""

import json
import sys
from pathlib import Path

import pytest

from kfix.api import rewrite_bytes
from kfix.report.findings_json import file_entry
from kit import module_text

sys.path.insert(0, str(Path(__file__).parent / "trial"))

import commands
import scratch
from changed_kernels import changed_functions
from packages import PACKAGES, Package
from packages_page import page
from stages import PLAIN, Stage, Trial
from suites import SuiteRun, differences
from survey import faults_in, reason_of, survey_of

KERNELS = """
@njit
def fixed(n):
    x = np.zeros((n, 3))
    for i in range(n):
        x[i, :] = np.ones(3) * i
    return x

@njit
def hinted(z, n):
    for i in range(n):
        z[0, :] = z[1, :] + 1.0

@njit
def twice(x, y):
    x[1:] = np.cumsum(y)

@njit
def twice(x):
    return x + 1
"""


def report_on(code):
    result = rewrite_bytes(module_text(code).encode())
    return json.loads(json.dumps({"files": [file_entry(result, False)], "errors": []}))


def suite(reached=(), **outcomes):
    return SuiteRun(outcomes, frozenset(reached))


def test_each_kernel_counts_once_even_if_two_share_a_name():
    survey = survey_of(report_on(KERNELS))
    assert survey.kernels == {"rewritten": 1, "hinted": 1, "refused": 1, "nothing to do": 1}
    assert survey.hints == {"element-loop": 1}
    assert survey.reasons.total() == 1


def test_reasons_lose_the_code_that_they_quote():
    assert reason_of("`a[i]` is shared with a `prange` loop") == (
        "`…` is shared with a `prange` loop"
    )


def test_faults_of_plain_kfix_and_of_tune_are_found():
    report = report_on(KERNELS)
    assert not faults_in(report)
    report["files"][0]["findings"][0]["kind"] = "error"
    report["errors"].append({"path": None, "message": "the workload failed"})
    notes = (None, "not checked", "so this is a bug in kfix; please report it")
    report["kernels"] = [
        {"path": "a.py", "name": "f", "note": note, "found_bug": note is notes[-1]}
        for note in notes
    ]
    assert len(faults_in(report)) == 3


def test_outcomes_are_compared_test_by_test():
    before = suite(a="passed", b="failed", c="passed", d="skipped")
    assert differences(before, before) == []
    assert differences(before, suite(a="failed", b="passed", d="skipped", e="passed")) == [
        "`a`: passed, then failed",
        "`b`: failed, then passed",
        "`c`: passed, then not run",
        "`e`: not run, then passed",
    ]


def test_a_changed_kernel_is_named_as_numba_names_it():
    old = b"def make():\n def f(): return 1\nclass C:\n def m(): return 1\ndef g(): return 3\n"
    new = old.replace(b"1", b"2").replace(b"3", b"3  # kfix: ignore") + b"def _overlap(): pass\n"
    assert changed_functions(old, new) == ["make.<locals>.f", "C.m"]


def test_the_page_shows_what_was_measured():
    tests = suite(["m:f"], a="passed", b="passed", c="failed")
    stage = Stage(PLAIN, ["m:f", "m:g"], tests, ["`c`: passed, then failed"])
    trial = Trial(Package("m", "m"), "1.0", survey_of(report_on(KERNELS)), ["it broke"], [stage])
    text = page([trial, trial], {"Numba": "0.1"})
    assert "| m 1.0 | 4 | 0 | 1 | 1 | 1 | 1 |" in text
    assert "| all | 8 | 0 | 2 | 2 | 2 | 2 |" in text
    assert "| m | `kfix --write` | 2 | 1 | 2 | 1 | 0 | 1 |" in text
    assert "not reached by the tests: `m:g`." in text
    assert "- m: it broke" in text


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_every_package_is_pinned(package):
    assert f"\n{package.name}==" in (scratch.HERE / "requirements.txt").read_text()


def test_the_tests_compile_the_copy_though_the_jit_is_off_outside(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setattr(scratch, "SCRATCH", tmp_path)
    monkeypatch.setattr(commands, "PYTHON", sys.executable)
    installed = tmp_path / "m" / "installed"
    installed.mkdir(parents=True)
    (installed / "test_m.py").write_text(
        "from numba import njit\n"
        "@njit\ndef one(): return 1\n"
        "def test_right(): assert one() == 1\n"
        "def test_wrong(): assert one() == 2\n"
    )
    (installed / "test_gpu.py").write_text(
        "from numba import cuda\n@cuda.jit\ndef idle(): pass\ndef test_launch(): idle[1, 1]()\n"
    )
    package = Package("m", "m", ("test_m.py",), simulated=("test_gpu.py",))
    run = commands.run_tests(package, scratch.fresh_copy(package, "original"))
    assert run.tests_that("passed") == ["test_m.py::test_right", "test_gpu.py::test_launch"]
    assert run.tests_that("failed") == ["test_m.py::test_wrong"]
    assert run.reached >= {"test_m:one", "test_gpu:idle"}
