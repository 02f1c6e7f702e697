"""The Python API, and the examples on its page and on the page about writing a rule."""

import subprocess
import sys
from textwrap import dedent

import pytest

import kfix
from cli_kit import FIXED, SLOW, code_blocks, notebook
from kit import assert_left_alone, assert_same


def test_result():
    result = kfix.rewrite_source(SLOW.replace("\n", "\r\n"), path="k.py")
    assert (result.source, result.changed) == (FIXED.replace("\n", "\r\n"), True)
    assert result.diff.startswith("--- a/k.py\n")
    assert isinstance(result, kfix.Rewrite) and isinstance(result.findings[0], kfix.Finding)
    unchanged = kfix.rewrite_source(SLOW, select=[])
    assert (unchanged.source, unchanged.changed, unchanged.changed_kernels) == (SLOW, False, ())


@pytest.mark.parametrize("head", ["# coding: latin-1\n# é\n", "\ufeff# é\n"])
def test_text_with_an_encoding_of_its_own(head):
    assert kfix.rewrite_source(head + SLOW).source == head + FIXED


def test_notebook():
    result = kfix.rewrite_source(notebook(SLOW), path="n.ipynb")
    assert result.source == notebook(FIXED)
    assert [(finding.cell, finding.line) for finding in result.findings] == [(2, 11)]


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("x = (", {"path": "k.py"}, "k.py:1:5: syntax error"),
        ("# coding: ascii\n'é'", {}, "cannot be saved as ascii"),
        ("", {"select": ["element-lop"]}, "did you mean 'element-loop'"),
        ("", {"ignore": "row-view"}, "ignore: expected a list of strings"),
        ("", {"index_bits": 16}, "index_bits: unknown width"),
    ],
)
def test_bad_input(source, arguments, message):
    with pytest.raises(kfix.InputError, match=message):
        kfix.rewrite_source(source, **arguments)


def test_import_loads_nothing_else():
    script = "import sys, kfix; print(*(name for name in sys.modules if name.startswith('kfix')))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "kfix\n"
    assert not hasattr(kfix, "rewrite_sauce")


def test_example_prints_what_the_manual_shows(capsys):
    exec(*code_blocks("library.md", "python"), {})
    assert [capsys.readouterr().out] == code_blocks("library.md", "text")


def test_rule_in_the_manual_works(monkeypatch):
    namespace = {}
    exec(*code_blocks("writing-a-rule.md", "python"), namespace)
    rule = namespace["RULE"]
    monkeypatch.setattr("kfix_rules.RULES", (rule,))
    code, expected = (dedent(text).replace("ramp", "f") for text in (rule.before, rule.after))
    assert assert_same(code, lambda: [5], rules="pair-min").endswith(expected.strip() + "\n")
    assert_left_alone(code.replace("x[i - 2]", "n"), "not known to be scalars of one type")
