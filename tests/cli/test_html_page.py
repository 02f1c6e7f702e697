"""The page, read back with a parser. It has no script, so that is all that a browser would see."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

from cli_kit import SLOW
from kfix import api
from kfix.errors import InputError
from kfix.measure.inspection_results import (
    Compiled,
    InspectedKernel,
    InspectionReport,
    Mark,
    NativeParameter,
    PassTime,
    Skipped,
)
from kfix.measure.results import BenchReport, Check, KernelResult, Pace, Ratio, Timing
from kfix.report.html_page import html_page, write_html
from kfix.tune.results import KernelTuning, TuneReport

MARKUP = "<img src=\"x\" onerror='go()'>&amp;</title></td><script>go()</script>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text, self._open = [], "", []
        self.feed(text)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", **dict(attributes)})
        if tag != "meta":
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        self.text += data
        for element in self._open:
            element["text"] += data

    def having(self, css):
        return [element for element in self.elements if element.get("class") == css]

    def extent(self, css):
        """Of each such bar, as percentages."""
        return [tuple(map(float, re.findall(r"[\d.]+", e["style"]))) for e in self.having(css)]


def result_of(source=SLOW, name="k.py"):
    return api.rewrite_bytes(source.encode(), name=name)


def pace(verdict, ratio, reason=None):
    spread = Ratio(ratio, ratio, ratio)
    return Pace(verdict, reason, Timing(ratio, 1, spread, Ratio(1, 1, 1), 6))


def evidence(text):
    """One of each kind, with this text wherever a string can go."""
    path, check, timed = Path(text), Check("same", text), pace("faster", 2, text)
    passes = (PassTime(text, 1, ((text, 1),)),)
    parameters = (NativeParameter(text, text, text, True),)
    marks = (Mark(1, "allocation", text),)
    side = Compiled(1, (text,), marks, text, 1, passes, parameters=parameters, code=text)
    kernel = InspectedKernel(path, text, 1, "cpu", text, (text,), side, replace(side, code=None))
    tuning = KernelTuning(text, text, 1, 1, check, timed, (text,), {text: text}, text, False)
    return [
        None,
        BenchReport((KernelResult(path, text, 1, "cpu", check, timed, (), 1, 2),), 0, (text,)),
        TuneReport((), (tuning,), 2, (text,)),
        InspectionReport((kernel,), (Skipped(path, text, 1, text),), (text,), "llvm"),
    ]


@pytest.mark.parametrize("shown", evidence(MARKUP), ids=lambda shown: type(shown).__name__)
def test_source_and_names_stay_text_and_nothing_is_fetched(shown):
    source = SLOW.replace("x[i] += x[i - 1]", f"x[i] += x[i - 1]  # {MARKUP}")
    text = html_page([result_of(source, MARKUP)], shown)
    page = Page(text)
    assert not {element["tag"] for element in page.elements} & {"img", "script", "link"}
    assert not [e for e in page.elements if e.keys() & {"src", "href", "onerror"}]
    assert not re.search(r"url\(|@import|https?:", text)
    assert MARKUP in next(e["text"] for e in page.elements if e["tag"] == "title")
    assert page.having("removed")[0]["text"].endswith(f"# {MARKUP}")


def test_diff_is_side_by_side():
    page = Page(html_page([result_of()]))
    assert [cell["text"].strip() for cell in page.having("removed")] == ["x[i] += x[i - 1]"]
    added = [cell["text"].strip() for cell in page.having("added")]
    assert added == ["for k in range(3):", "x[i, k] += x[i - 1, k]"]
    assert "element-loop" in page.text


def test_notebook_is_diffed_by_cell():
    cells = [{"cell_type": "markdown", "source": ""}, {"cell_type": "code", "source": SLOW}]
    data = json.dumps({"cells": cells}).encode()
    page = Page(html_page([api.rewrite_bytes(data, Path("n.ipynb"))]))
    line = SLOW.splitlines().index("        x[i] += x[i - 1]") + 1
    assert f"Cell 2, line {line}" in page.text
    assert page.having("number removed")[0]["text"] == f"{line} -"


def test_bars_are_to_scale():
    kernels = (
        KernelResult(Path("k.py"), "up", 1, "cpu", Check("same"), pace("faster", 8), (), 4, 1),
        KernelResult(Path("k.py"), "down", 9, "cpu", Check("same"), pace("slower", 0.5)),
        KernelResult(Path("k.py"), "idle", 20, "cpu", Check("not checked"), Pace("not timed")),
    )
    page = Page(html_page([result_of()], BenchReport(kernels, 0)))
    # From 0.5x to 8x are four doublings; the compile times are 4 s and 1 s.
    assert page.extent("slower") == [(0, 25)]
    assert page.extent("second") == [(25, 75), (0, 25)]
    assert page.extent("first") == [(0, 100)]


def test_page_with_nothing_to_show_says_so():
    assert "Nothing to rewrite" in Page(html_page([result_of("x = 1\n")])).text


def test_writing_refuses_a_source_file_and_reports_a_bad_folder(tmp_path):
    source = tmp_path / "k.py"
    source.write_text(SLOW)
    results = [result_of(name=str(source))]
    with pytest.raises(InputError, match="overwrite"):
        write_html(source, results)
    with pytest.raises(InputError, match="cannot write"):
        write_html(tmp_path / "missing" / "page.html", results)
    assert source.read_text() == SLOW
    write_html(tmp_path / "page.html", [result_of(name="caf\udce9.py")])
    assert "caf\\udce9.py" in (tmp_path / "page.html").read_text()
