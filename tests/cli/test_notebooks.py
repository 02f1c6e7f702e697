import json
from pathlib import Path

import pytest

from cli_kit import FIXED, SLOW, notebook
from kfix.source.magics import as_python
from kit import PRELUDE

KERNEL, REWRITTEN = (text.removeprefix(PRELUDE).rstrip() for text in (SLOW, FIXED))
SETUP = "%matplotlib inline\n!echo don't (\n" + PRELUDE


def write(text):
    path = Path("n.ipynb")
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "save",
    [
        notebook,
        lambda *cells: notebook(*cells, indent=None, separators=(",", ":")),
        lambda *cells: notebook(*cells, indent="\t", ensure_ascii=True, sort_keys=True),
        lambda *cells: "\ufeff" + notebook(*cells).replace("\n", "\r\n"),
        lambda *cells: notebook(*(cell.replace("\n", "\r\n") for cell in cells)),
        lambda *cells: notebook(*cells).replace("%%time", "\\u0025%time"),
    ],
)
def test_only_the_changed_lines_differ(kfix, save):
    def saved(kernel):
        return save(SETUP, "%%bash\nls / | wc", f"%%time\n{kernel}  # é\n\n%time f(3)", "", "f?")

    path = write(saved(KERNEL))
    assert kfix(".", "--write").status == 0
    assert path.read_bytes() == saved(REWRITTEN).encode()
    assert kfix(".").status == 0


def test_source_as_one_string(kfix):
    def saved(source):
        return json.dumps({"cells": [{"source": source, "cell_type": "code"}]})

    assert kfix("--stdin-filename", "n.ipynb", "--write", stdin=saved(SLOW)).out == saved(FIXED)


def test_diff_and_findings_are_by_cell(kfix):
    write(notebook(SETUP, KERNEL))
    run = kfix("n.ipynb")
    assert run.out.startswith("--- a/n.ipynb:cell 3\t\n+++ b/n.ipynb:cell 3\t\n@@ -2,5 +2,6 @@\n")
    assert run.err.startswith("n.ipynb:cell 3:5:9 element-loop")
    (file,) = json.loads(kfix("n.ipynb", "--output-format", "json").out)["files"]
    assert [(f["cell"], f["line"]) for f in file["kernels"] + file["findings"]] == [(3, 1), (3, 5)]


def test_new_import_joins_those_of_an_earlier_cell(kfix):
    kernel = "@cuda.jit\ndef g(x):\n    for i in range(99):\n        x[i] = 0"
    path = write(notebook("%load_ext autoreload\nfrom numba import cuda", kernel))
    assert kfix("n.ipynb", "--write").status == 0
    _, imports, code = ("".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"])
    assert imports == "%load_ext autoreload\nfrom numba import cuda, uint32"
    assert "uint32(0)" in code


def test_magic_is_never_edited(kfix):
    kernel = "@cuda.jit\ndef g(x):\n    for i in range(99):\n        x[i] = 0"
    text = notebook("%time from numba import cuda", kernel)
    path = write(text)
    run = kfix("n.ipynb", "--write")
    assert (run.status, path.read_text("utf-8")) == (2, text)
    assert "cell 2, line 1: the rewrite would change a line that only IPython can read" in run.err


@pytest.mark.parametrize(
    ("cell", "pinned"),
    [
        ("%time M = 4", True),
        ("%time N = 4", False),
        ("N = !nproc", False),
        ("%run a.py", False),
        ("M = g(N, ", True),
        ("N = ", False),
        ("for N in ", False),
        ("from sizes import *\nM = ", False),
    ],
)
def test_constant_that_a_magic_or_a_bad_cell_may_rebind_is_no_fact(kfix, cell, pinned):
    kernel = (
        "@njit\ndef f(n):\n    for i in range(n):\n        v = np.ones(N) * i\n        n += v[2]"
    )
    write(notebook(PRELUDE + "N = 3", cell, kernel))
    assert ("scalar-temporary keep `v`" in kfix("n.ipynb").err) == pinned


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("x = (7\n% 2)\n%ls", "x = (7\n% 2)\npass"),
        ("s = '''\n!hi\n'''\n!hi", "s = '''\n!hi\n'''\npass"),
        ("for n in y:\n    %timeit -n 10 -r3 -q f(-n)", "for n in y:\n    f(-n)"),
        ("a, b = %time f()", "a, b = f()"),
        ("!pip install \\\n  numba\nx = 1", "pass\n\nx = 1"),
        ("pip install numba", "pass"),
        ("np.*sum*?", "pass"),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
        ("\n%%writefile a.py\nx = 1", "\n\n"),
    ],
)
def test_magics(cell, python):
    lines = as_python(cell.split("\n"))
    assert [line.partition("#")[0].rstrip() for line in lines] == python.split("\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"cells": [\n<<<<<<< HEAD', "n.ipynb:2:1: error: not valid JSON"),
        ('{"worksheets": []}', "n.ipynb: error: not a notebook in format 4"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "n.ipynb:1: error: cell 1 lacks"),
        (notebook(SLOW).replace('"code"', '"Code"'), "error: cell 2 lacks a valid `cell_type`"),
        (notebook(SLOW).encode("utf-16"), "n.ipynb: error: not valid UTF-8"),
        (notebook(SLOW + "# kfix: ignore[nope]"), "error: cell 2, line 13: unknown rule"),
    ],
)
def test_bad_notebook(kfix, text, message):
    write(text)
    run = kfix("n.ipynb")
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert message in run.err


@pytest.mark.parametrize(
    "text",
    [
        "",
        notebook(),
        notebook("half written (", "x = '\0'"),
        notebook(SLOW).replace(
            '\n "metadata": {}', '"metadata": {"kernelspec": {"language": "R"}}'
        ),
    ],
)
def test_notebook_with_no_python_kernels_is_no_error(kfix, text):
    write(text)
    run = kfix("n.ipynb")
    assert (run.status, run.err) == (0, "0 kernels in 1 file: nothing to rewrite\n")


@pytest.mark.parametrize("name", ["N.IPYNB", "n.Ipynb"])
def test_suffix_in_any_letter_case(kfix, name):
    Path(name).write_text(notebook(SLOW), "utf-8")
    assert kfix(name).status == 1
    assert kfix("--stdin-filename", name, "--write", stdin=notebook(SLOW)).raw.decode() == notebook(
        FIXED
    )
    assert kfix(".", "--write").status == 0
    assert Path(name).read_text("utf-8") == notebook(FIXED)


@pytest.mark.parametrize(
    "bad",
    [
        "# exercise: fill this in\nblocks = ",
        "x = 1\ny = (",
        "import os\nprint 'a'",
        "@njit\ndef g(:",
    ],
)
def test_sound_cells_are_rewritten_beside_a_bad_one(kfix, bad):
    path = write(notebook(bad, SLOW, bad))
    run = kfix("n.ipynb", "--write")
    assert (run.status, path.read_text("utf-8")) == (0, notebook(bad, FIXED, bad))
    warnings = [line for line in run.err.splitlines() if "warning: this cell is skipped" in line]
    assert [line.split(":")[1:3] for line in warnings] == [["cell 2", "2"], ["cell 4", "2"]]


@pytest.mark.parametrize("output", ["json", "markdown", "github", "rdjson", "sarif"])
def test_every_report_tells_of_a_bad_cell(kfix, output):
    write(notebook(FIXED, "blocks = "))
    run = kfix("n.ipynb", "--output-format", output, "--html", "n.html")
    assert (run.status, "this cell is skipped" in run.out) == (0, True)
    assert "this cell is skipped" in Path("n.html").read_text("utf-8")


def test_import_in_a_bad_cell_is_neither_used_nor_edited(kfix):
    bad = "from numba import uint32\nimport numba\nblocks = "
    kernel = "@cuda.jit\ndef g(x):\n    for i in range(99):\n        x[i] = 0"
    path = write(notebook(bad, "from numba import cuda", kernel))
    assert kfix("n.ipynb", "--write").status == 0
    _, same, *sound = ("".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"])
    assert (same, sound[0]) == (bad, "import numpy as np\nfrom numba import cuda")
    assert "i = np.uint32(0)" in sound[1]
