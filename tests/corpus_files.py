"""The corpus and its expected diffs. Run as a script, it writes them anew."""

from pathlib import Path

from kfix.api import rewrite_bytes
from kfix.report.diff import unified_diff

CORPUS = Path(__file__).parents[1] / "corpus"
SAMPLES = sorted(CORPUS.glob("*/*/kernel.py"))
CASES = sorted([*SAMPLES, *CORPUS.glob("*/*.py")])


def rewritten(path):
    return rewrite_bytes(path.read_bytes(), path, name=path.name)


def expected_diff(sample):
    return sample.with_name("expected.diff")


if __name__ == "__main__":
    for sample in SAMPLES:
        expected_diff(sample).write_bytes(unified_diff(rewritten(sample)))
