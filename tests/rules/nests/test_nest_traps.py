"""The corpus's traps for the rules that only `tune` applies to loop nests."""

from pathlib import Path

import pytest

from kfix.api import rewrite_bytes
from kfix.settings import Settings
from kit import load, outcome

TRAPS = sorted((Path(__file__).parents[3] / "corpus" / "traps").glob("nest_*.py"))


@pytest.mark.parametrize("path", TRAPS, ids=lambda path: path.stem)
def test_result_is_unchanged(path):
    allow = frozenset({"threads"} if "parallel" in path.stem else ())
    result = rewrite_bytes(path.read_bytes(), settings=Settings(is_measured=True, allow=allow))
    assert not result.failed
    if result.changed:
        before, after = (load(source)["run"] for source in (result.original, result.rewritten))
        assert outcome(after, tuple) == outcome(before, tuple), result.rewritten.decode()
