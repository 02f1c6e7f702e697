"""The commands, where neither kfix nor any of its children has the calls that Windows lacks."""

import json
import os
import site
import subprocess
import venv
from pathlib import Path

import pytest

from kit import module_text
from platforms.needs import needs_cuda, needs_posix

pytestmark = needs_posix
# It has no array code, which would take seconds to compile.
SOURCE = module_text(
    """
    @njit("f8(c16[::1])")
    def f(z):
        total = 0.0
        for i in range(len(z)):
            total += abs(z[i]) ** 2
        return total
    """
)
FILE = ("k.py", "--allow", "rounding")
CALL = (*FILE, "--call", "f(np.full(4, 3 + 4j))", "--output-format", "json")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    ours = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
    lines = [*ours, str(Path(__file__).parent), "import as_windows"]
    (packages / "ours.pth").write_text("\n".join(lines))
    (taskkill := folder / "bin" / "taskkill").write_text('#!/bin/sh\necho "$@" >> "$0.log"\n')
    taskkill.chmod(0o755)
    return folder / "bin" / "python"


@pytest.fixture
def kfix(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("PATH", str(python.parent), prepend=os.pathsep)
    Path("k.py").write_text(SOURCE)
    return lambda *words: subprocess.run(
        [python, "-m", "kfix", *words], capture_output=True, text=True
    )


def test_tune_writes_and_says_what_it_left_out(kfix):
    run = kfix("tune", *CALL, "--min-gain", "0", "--write")
    assert run.returncode == 0, run.stderr
    report = json.loads(run.stdout)
    assert report["kernels"][0]["equality"]["verdict"] == "same"
    (warning,) = report["warnings"]
    assert "derived inputs need" in warning
    assert Path("k.py").read_text() != SOURCE


def test_inspect_compiles_both_sides(kfix):
    run = kfix("inspect", *CALL, "--rewritten")
    assert run.returncode == 0, run.stdout + run.stderr
    (kernel,) = json.loads(run.stdout)["kernels"]
    assert kernel["original"] and kernel["rewritten"]


def test_a_hung_workload_is_stopped_with_its_children(kfix, python):
    run = kfix("bench", *FILE, "--timeout", "1", "--", python, "-c", "while True: pass")
    assert run.returncode == 2
    assert run.stderr.splitlines()[-1].endswith("did not finish within 1 s")
    assert python.with_name("taskkill.log").read_text().startswith("/F /T /PID ")


@needs_cuda
def test_a_cuda_script_is_told_its_memory(python):
    script = """
        from kfix.measure.child.cuda.host_queries import answer_as_a_gpu
        answer_as_a_gpu(90, lambda: None)
        print(*cuda.current_context().get_memory_info())
    """
    free, total = subprocess.check_output([python, "-c", module_text(script)]).split()
    assert 0 < int(free) <= int(total)
