"""A workload that imports another copy of the files under test."""

import os
import sys
from pathlib import Path

import pytest

from cli_kit import SLOW


@pytest.mark.parametrize(("command", "module"), [("tune", "heat/core.py"), ("bench", "heat.py")])
def test_message_names_the_copy_and_the_cure(kfix, monkeypatch, command, module):
    source, installed = Path("src").resolve(), Path("site-packages").resolve()
    for root in (source, installed):
        (root / module).parent.mkdir(parents=True)
        (root / module).write_text(SLOW)
        if "/" in module:
            (root / "heat/__init__.py").write_text("from .core import f\n")
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    run = kfix(command, "src", "--", sys.executable, "-c", "import heat; heat.f(5)")
    told, top = run.out + run.err, Path(module).parts[0]
    assert f"the workload imports {installed / top} in place of {source / top}" in told
    assert f"`pip install -e .`), or put {source} first on PYTHONPATH" in told
