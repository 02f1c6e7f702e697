import io
import sys
from types import SimpleNamespace

import pytest

from kfix.cli.main import main


@pytest.fixture
def kfix(tmp_path, monkeypatch, capsysbinary):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main(words)
        out, err = capsysbinary.readouterr()
        return SimpleNamespace(status=status, raw=out, out=out.decode("latin-1"), err=err.decode())

    return run
