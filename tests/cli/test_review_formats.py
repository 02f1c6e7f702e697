import ast
import json
from itertools import combinations
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from cli_kit import FIXED, SLOW, notebook
from corpus_files import CORPUS, rewritten
from kfix.measure.results import BenchReport, Check, KernelResult, Pace, Ratio, Timing
from kfix.report.review import comment
from kfix.report.review.fingerprints import line_hashes
from kfix.report.review.markup import inline
from kfix.report.review.suggestions import suggestions
from kfix.results import FileResult, KernelSummary
from kit import PRELUDE
from platforms.needs import needs_posix

CUDA = "@cuda.jit\ndef {}(x):\n    for i in range(99):\n        x[i] = 0\n\n\n"
KERNEL = SLOW.removeprefix(PRELUDE) + "\n\n"
MIXED = (
    "import numpy as np\nfrom numba import njit\n\n\n"
    + KERNEL.replace("def f", "def alone")
    + KERNEL
    + KERNEL.replace("def f", "def caller").replace("return x", "return x, f(n)")
)
ODD_NAME = "a`|*b* <i>@x,%0A\n::error::[l](u).py"


def applied(data, edits, encoding="utf-8"):
    """As reviewers' tools do it: whole lines are replaced, and the last keeps its end."""
    lines = data.decode(encoding).split("\n")
    for first, last, text in sorted(edits, reverse=True):
        lines[first - 1 : last] = [text + "\r" * lines[last - 1].endswith("\r")]
    return "\n".join(lines).encode(encoding)


def rdjson_suggestions(run):
    remarks = [d for d in json.loads(run.out)["diagnostics"] if "suggestions" in d]
    assert all([s["range"] for s in d["suggestions"]] == [d["location"]["range"]] for d in remarks)
    return [
        [(s["range"]["start"]["line"], s["range"]["end"]["line"], s["text"])]
        for remark in remarks
        for s in remark["suggestions"]
    ]


def sarif_suggestions(run):
    fixes = (fix for r in json.loads(run.out)["runs"][0]["results"] for fix in r.get("fixes", ()))
    edits = (
        tuple(
            (*r["deletedRegion"].values(), r["insertedContent"]["text"])
            for r in fix["artifactChanges"][0]["replacements"]
        )
        for fix in fixes
    )
    return list(dict.fromkeys(edits))


@pytest.mark.parametrize("form", ["rdjson", "sarif"])
@pytest.mark.parametrize(
    ("name", "text", "left_by_each"),
    [
        ("k.py", MIXED, [{"f", "caller"}, {"alone"}]),
        ("k.py", "from numba import cuda\n" + CUDA.format("a") + CUDA.format("b"), [set()]),
        ("n.ipynb", notebook(SLOW, "%ls", KERNEL.replace("def f", "def g")), [{"g"}, {"f"}]),
    ],
)
def test_each_suggestion_stands_alone(kfix, form, name, text, left_by_each):
    path, data = Path(name), text.encode()
    path.write_bytes(data)
    run = kfix(name, "--output-format", form)
    offered = (rdjson_suggestions if form == "rdjson" else sarif_suggestions)(run)
    assert (run.status, run.err) == (1, "")
    for edits, left in zip(offered, left_by_each, strict=True):
        path.write_bytes(applied(data, edits))
        (file,) = json.loads(kfix(name, "--output-format", "json").out)["files"]
        assert {kernel["name"] for kernel in file["kernels"] if kernel["changed"]} == left
    path.write_bytes(data)
    kfix(name, "--write")
    assert applied(data, [edit for edits in offered for edit in edits]) == path.read_bytes()


def test_helper_goes_with_its_user_though_it_stands_above_another_kernel():
    before = "@njit\ndef a():\n    return 1\n@njit\ndef b():\n    return 2\n" + "\n" * 3
    before += "@njit\ndef c():\n    return 3\n"
    helper = "@njit\ndef _overlap():\n    return 0\n"
    after = helper + before.replace("2", "_overlap()").replace("3", "4")
    kernels = tuple(KernelSummary(n, line, "cpu") for n, line in (("a", 1), ("b", 4), ("c", 10)))
    found = suggestions(FileResult("k.py", before.encode(), after.encode(), kernels=kernels))
    assert [[kernel.name for kernel in s.kernels] for s in found] == [["b"], ["c"]]
    first = applied(before.encode(), [tuple(vars(found[0].whole).values())])
    assert first.decode() == after.replace("4", "3")


@pytest.mark.parametrize("form", sorted(CORPUS.glob("forms/*.py")), ids=lambda path: path.stem)
def test_suggestions_fit_every_saved_form(form):
    result = rewritten(form)
    found = suggestions(result)
    for edits in ([e for s in found for e in s.edits], [s.whole for s in found]):
        spans = [(edit.first, edit.last, edit.text) for edit in edits]
        assert applied(result.original, spans, result.encoding) == result.rewritten
        assert all(a[1] < b[0] for a, b in combinations(spans, 2))
    ast.parse(result.rewritten)


def test_columns_count_as_each_format_says(kfix):
    Path("k.py").write_text(FIXED + "@njit\ndef g(z):\n    é = 1; z[1:] = z[:-1]\n", "utf-8")
    reports = [kfix("k.py", "--explain", "--output-format", f).out for f in ("sarif", "rdjson")]
    sarif, rdjson = map(json.loads, reports)
    place = sarif["runs"][0]["results"][-1]["locations"][0]["physicalLocation"]
    assert place["region"] == {"startLine": 16, "startColumn": 12, "endLine": 16, "endColumn": 26}
    assert rdjson["diagnostics"][-1]["location"]["range"] == {"start": {"line": 16, "column": 13}}


@needs_posix
def test_annotations(kfix):
    Path(ODD_NAME).write_text(SLOW)
    Path("n.ipynb").write_text(notebook(SLOW), "utf-8")
    run = kfix(".", "missing.py", "--output-format", "github")
    error, odd, cell = run.out.splitlines()
    assert run.status == 2
    assert error.startswith("::error title=kfix (run),file=missing.py::cannot read")
    name = "a`|*b* <i>@x%2C%250A%0A%3A%3Aerror%3A%3A[l](u).py"
    assert odd.startswith(f"::warning title=kfix (element-loop),file={name},line=11,col=9::update")
    line = int(cell.split("line=")[1].split("::")[0])
    assert "x[i] += x[i - 1]" in Path("n.ipynb").read_text("utf-8").splitlines()[line - 1]
    assert "::cell 2, line 11: update" in cell


@pytest.mark.parametrize("count", [10, 11])
def test_the_last_annotation_that_github_shows_names_the_rest(kfix, monkeypatch, count):
    Path("k.py").write_text(
        PRELUDE + "".join(KERNEL.replace("f(", f"f{n}(") for n in range(count - 1))
    )
    timing = Timing(0.002, 0.004, Ratio(0.5, 0.4, 0.6), Ratio(1, 1, 1), 9)
    last = 7 + KERNEL.count("\n") * (count - 2)
    slower = Check("same"), Pace("slower", None, timing)
    kernel = KernelResult(Path("k.py"), f"f{count - 2}", last, "cpu", *slower)
    monkeypatch.setattr("kfix.cli.bench.measure", lambda *_: BenchReport((kernel,), 1e-5))
    warnings = kfix("bench", "k.py", "--output-format", "github").out.splitlines()
    assert all(line.startswith("::warning ") for line in warnings)
    assert sum("file=k.py" in line for line in warnings) == count
    assert any("Timing: slower" in line for line in warnings[:10])
    rest = f"2 more:%0Ak.py:{last - 4} (element-loop)%0Ak.py:{last + 4} (element-loop)"
    assert warnings[9].endswith(rest) == (count > 10)


@pytest.mark.parametrize(("name", "text"), [("k.py", MIXED), ("n.ipynb", notebook(MIXED))])
def test_sarif_results_are_whole_and_keep_their_fingerprints(kfix, name, text):
    fingerprints = []
    for saved in (text, "\r\n" + text.replace("\n", "\r\n")):
        Path(name).write_bytes(saved.encode())
        results = json.loads(kfix(name, "--output-format", "sarif").out)["runs"][0]["results"]
        fingerprints.append([r["partialFingerprints"]["primaryLocationLineHash"] for r in results])
        for result in results:
            region = result["locations"][0]["physicalLocation"]["region"]
            line = saved.splitlines()[region["endLine"] - 1]
            marked = line[region["startColumn"] - 1 : region["endColumn"] - 1]
            assert "x[i] += x[i - 1]" in marked and marked == line.strip()
    assert fingerprints[0] == fingerprints[1]
    assert len(set(fingerprints[0])) == 3


def test_fingerprints_are_githubs():
    """The values are from the tests of github/codeql-action."""
    assert line_hashes(b" a\nb\n  \t\tc\n d", {2}) == {2: "54703d4cd895b18:1"}
    repeated = line_hashes(b"Lorem ipsum dolor sit amet.\n" * 10, {6, 11})
    assert repeated == {6: "a7f2ff13bc495cf2:6", 11: "c129715d7a2bc9a3:1"}


@needs_posix
def test_file_names_stay_text(kfix):
    Path(ODD_NAME).write_text(SLOW)
    run = json.loads(kfix(".", "--output-format", "sarif").out)["runs"][0]
    uri = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (unquote(uri), ":" in uri) == (ODD_NAME, False)
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["element-loop"]
    assert len(kfix(".", "--check").err.splitlines()) == 2


@needs_posix
def test_markdown_keeps_source_and_names_as_text(kfix):
    Path(ODD_NAME).write_text(SLOW.replace("return x", 'return x, """\n```\n<b>bold</b>"""'))
    page = MarkdownIt().enable("table").render(kfix(".", "--output-format", "markdown").out)
    assert not any(tag in page for tag in ("<i>", "<b>", "<em>", "<a "))
    assert page.count("<td>") == 3
    assert page.count("<code>a`|*b* &lt;i&gt;@x,%0A\\n::error::[l](u).py") == 2


@pytest.mark.parametrize(
    "message",
    [
        "<b>`x`</b>",
        "`a` ` <b>",
        "`x['`<b>`']`",
        "# *a* [b](c) ![d](e)",
        "@a`<b>`",
        "\\`<b>`",
        "1. a",
    ],
)
def test_messages_make_no_markup_but_code(message):
    html = MarkdownIt().render(inline(message))
    assert "<" not in html[3:-5].replace("<code>", "").replace("</code>", "")


def test_long_markdown_is_cut_between_sections(kfix, monkeypatch):
    monkeypatch.setattr(comment, "_LIMIT", 700)
    Path("k.py").write_text(MIXED)
    text = kfix("k.py", "--output-format", "markdown").out
    assert text.count("```") == 2
    assert "To fit in a comment, this leaves out" in text


def test_two_reports_share_a_comment(kfix, monkeypatch):
    Path("k.py").write_text(MIXED)
    plain = kfix("k.py", "--output-format", "markdown").raw.decode()
    measured = plain.replace("## kfix", "## kfix bench").replace("### `", "### Timed `")
    assert comment.joined([measured, plain]) == f"{measured}\n{plain}"
    monkeypatch.setattr(comment, "_LIMIT", len(measured))
    shortened = plain + "\nTo fit in a comment, this leaves out 20 sections.\n"
    text = comment.joined([measured, shortened])
    assert text.count("3 kernels can be rewritten") == text.count("| Kernel |") == 2
    assert text.index("### Timed `alone`") < text.index("## kfix\n")
    missing = 20 + 2 * plain.count("\n### ") - text.count("\n### ")
    body, last_words = text.rsplit("\n\n", 1)
    assert last_words == f"To fit in a comment, this leaves out {missing} sections.\n"
    assert len(body) <= len(measured) and missing > 20


@pytest.mark.parametrize(
    ("check", "status", "level"),
    [(Check("same"), 0, "INFO"), (Check("differs", "x[0]"), 3, "ERROR")],
)
def test_evidence(kfix, monkeypatch, check, status, level):
    timing = Timing(0.004, 0.002, Ratio(2, 1.9, 2.1), Ratio(1, 1, 1), 9)
    kernel = KernelResult(Path("k.py"), "f", 7, "cpu", check, Pace("faster", None, timing))
    monkeypatch.setattr("kfix.cli.bench.measure", lambda *_: BenchReport((kernel,), 1e-5))
    Path("k.py").write_text(SLOW)
    run = kfix("bench", "k.py", "--output-format", "rdjson")
    fix, measurement = json.loads(run.out)["diagnostics"]
    assert (run.status, measurement["severity"]) == (status, level)
    assert ("suggestions" in fix) == (check.verdict == "same")
    text = kfix("bench", "k.py", "--output-format", "markdown").raw.decode()
    assert "faster, 2.00x (1.90 to 2.10), 4.00 ms → 2.00 ms a call" in text
    assert ("**Results differ in 1 kernel.**" in text) == (check.verdict == "differs")
