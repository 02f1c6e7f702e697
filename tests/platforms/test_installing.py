"""What each platform installs, runs and skips."""

import os
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from packaging.requirements import Requirement

from cli_kit import ROOT
from kfix.measure.errors import integer_misfit, missing_cuda_tools
from platforms.needs import OPT_OUT, why_no_cuda

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def required(extra, platform):
    found = map(Requirement, EXTRAS[extra])
    return [r for r in found if not r.marker or r.marker.evaluate({"sys_platform": platform})]


@pytest.mark.parametrize("extra", ["cuda", "cuda12", "gpu"])
def test_only_macos_goes_without_nvidias_packages(extra):
    mac, windows, linux = (
        {r.name for r in required(extra, platform)} for platform in ("darwin", "win32", "linux")
    )
    assert mac <= {"numba", "numpy", "numba-kfix"}
    assert mac < windows == linux


def test_macos_is_not_told_to_install_them(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert missing_cuda_tools("python", "numba-cuda", 13).endswith("which has no macOS build")


@pytest.mark.parametrize("extra", ["bench", "cuda", "cuda12"])
def test_windows_gets_a_numpy_with_64_bit_integers(extra):
    assert any(r.name == "numpy" and "1.26.4" not in r.specifier for r in required(extra, "win32"))


def test_narrower_default_integers_get_a_warning():
    assert integer_misfit(np.dtype(int).itemsize) is None
    assert "32 bits" in integer_misfit(4)


@pytest.mark.skipif(shutil.which("make") is None, reason="needs make")
@pytest.mark.parametrize("system", ["Linux x86_64", "Darwin arm64", "Darwin x86_64"])
def test_make_has_cuda_on_linux_only(system):
    command = ["make", "--dry-run", "--always-make", "demo", "test", f"SYSTEM={system}"]
    steps = subprocess.check_output(command, cwd=ROOT, text=True)
    is_linux = system.startswith("Linux")
    assert ("[cuda" in steps) == ("bench pair_moment.py" in steps) == is_linux
    assert ("is not measured" in steps) != is_linux
    assert ("constraints.txt" in steps) == (system != "Darwin x86_64")


def test_linux_skips_the_cuda_tests_only_when_told_to():
    assert why_no_cuda("linux", {}) is None
    assert why_no_cuda("darwin", {}) and why_no_cuda("win32", {})


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere they are always skipped")
@pytest.mark.parametrize(
    ("opt_out", "status", "words"),
    [("", 4, "numba-cuda is missing"), ("1", 0, "The CUDA tests are left out")],
)
def test_a_missing_numba_cuda_is_never_silent(opt_out, status, words):
    hidden = "import sys, pytest; sys.modules['numba_cuda'] = None; sys.exit(pytest.main())"
    tests = ["tests/rules/test_cuda.py", __file__, "-k", "only_when_told"]
    done = subprocess.run(
        [sys.executable, "-c", hidden, "-p", "no:cacheprovider", *tests],
        cwd=ROOT,
        env=os.environ | {OPT_OUT: opt_out, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert words in done.stdout + done.stderr
