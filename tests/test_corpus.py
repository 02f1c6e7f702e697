"""Every kernel in the corpus keeps its results, and the samples give their expected diffs."""

import codecs

import numpy as np
import pytest

from corpus_files import CASES, CORPUS, ROUNDING, SAMPLES, expected_diff, rewritten
from cuda_kit import machine_code, prints_of
from kfix.api import rewrite_bytes
from kfix.report.diff import unified_diff
from kit import bits, load

LEFT_ALONE = ("spring_kick",)


def name(path):
    return path.relative_to(CORPUS).as_posix()


def observed(source):
    module = load(source)
    if "LAUNCH" in module:
        arguments = module["make_args"]()
        return prints_of(module[module["ENTRY"]], module["LAUNCH"], arguments), arguments
    if "make_other_args" in module:
        return module["run"](), module[module["ENTRY"]](*module["make_other_args"]())
    return module["run"]()


def assert_close(new, old):
    if isinstance(old, (list, tuple)):
        for pair in zip(new, old, strict=True):
            assert_close(*pair)
    elif old is not None:
        share = 1e-5 if np.asarray(old).dtype == np.float32 else 1e-9
        np.testing.assert_allclose(new, old, rtol=0, atol=share * np.nanmax(np.abs(old)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", CASES, ids=name)
def test_results_are_kept(path):
    result = rewritten(path)
    assert not result.failed
    assert not rewrite_bytes(result.rewritten, path).changed
    if path in SAMPLES:
        assert result.changed != (path.parent.name in LEFT_ALONE)
        assert unified_diff(result) == expected_diff(path).read_bytes(), "run `make docs`"
    if path.parent.name in ROUNDING or (path in SAMPLES and b"fastmath" in result.original):
        assert_close(observed(result.rewritten), observed(result.original))
    elif result.changed:
        assert bits(observed(result.rewritten)) == bits(observed(result.original))


@pytest.mark.parametrize("path", sorted(CORPUS.glob("forms/*.py")), ids=name)
def test_saved_form_is_kept(path):
    def form(source):
        bare_line_feed = source.count(b"\n") > source.count(b"\r\n")
        marks = (b"\r\n" in source, b"\n\t" in source, b"\xe9" in source)
        return source.startswith(codecs.BOM_UTF8), bare_line_feed, source.endswith(b"\n"), marks

    result = rewritten(path)
    assert b"for k in range(" in result.rewritten
    assert form(result.rewritten) == form(result.original)


def test_pair_loop_is_as_short_as_in_cuda_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = rewritten(CORPUS / "cuda/pair_moment/kernel.py")
    counts = []
    for module in map(load, (result.original, result.rewritten)):
        loops = machine_code(module["pair_moment"], module["make_args"]()).loops
        counts.append(max(loops, key=lambda loop: (loop.depth, loop.instructions)).per_iteration)
    assert counts[0] > 45
    assert counts[1] <= 18
