"""The count of allocations in each report of `bench` and `tune`."""

import json
from pathlib import Path

import pytest

from cli_kit import SLOW
from kfix import api
from kfix.measure.results import Allocations, BenchReport, Check, KernelResult, Pace
from kfix.report.bench import bench_as_json, render_bench
from kfix.report.html_page import html_page
from kfix.report.review import markdown
from kfix.report.review.evidence import with_bench, with_tune
from kfix.report.review.model import Review
from kfix.report.tune import render_tune, tune_as_json
from kfix.tune.results import KernelTuning, TuneReport


@pytest.mark.parametrize("command", ["bench", "tune --min-gain 0"])
def test_commands_count_the_real_rewrite(kfix, command):
    Path("k.py").write_text(SLOW.replace("x[i] += x[i - 1]", "x[i] = x[i - 1] * 2"))
    flags = "k.py --call f(1201) --output-format json --html k.html"
    (kernel,) = json.loads(kfix(*command.split(), *flags.split()).out)["kernels"]
    assert kernel["allocations"] == {"before": 1201, "after": 1}
    assert "allocations per call: 1,201 to 1" in Path("k.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (Allocations(120_003, 3), "120,003 {} 3"),
        (Allocations(5, 0), "5 {} 0"),
        (Allocations(0, 5), "0 {} 5"),
        (Allocations(0, 0), None),
        (None, None),
    ],
)
def test_every_format(counts, words):
    file = api.rewrite_bytes(SLOW.encode(), name="k.py")
    verdicts, line = (Check("same"), Pace("not timed")), file.kernels[0].line
    kernel = KernelResult(Path("k.py"), "f", line, "cpu", *verdicts, allocations=counts)
    tuning = KernelTuning("k.py", "f", 1, 1, *verdicts, (), {}, None, False, allocations=counts)
    bench, tune = BenchReport((kernel,), 0), TuneReport((file,), (tuning,), 2, ())
    reviews = with_bench(Review([file]), bench), with_tune(Review([file]), tune, [file])
    texts = {
        "->": [render_bench(bench, colour=False), render_tune(tune)],
        "to": [html_page([file], report) for report in (bench, tune)],
        "→": list(map(markdown.render, reviews)),
    }
    for arrow, shown in texts.items():
        for text in shown:
            assert text.count("allocations per call") == bool(words)
            assert not words or f"allocations per call: {words.format(arrow)}" in text
    for fields in (bench_as_json(bench), tune_as_json(tune)):
        assert fields["kernels"][0]["allocations"] == (counts and vars(counts))
