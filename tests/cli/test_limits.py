"""Inputs past each limit are refused by name, and those just inside are handled."""

import sys
from pathlib import Path

import pytest

from cli_kit import FIXED, SLOW, notebook
from kfix import limits


def with_line(line):
    return SLOW.replace("    return x", f"    {line}\n    return x")


def loop_nest(depth):
    loops = "".join(f"{' ' * n}for i{n} in range(n):\n    " for n in range(depth))
    return with_line(f"{loops}{' ' * depth}n = n + i0")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (with_line("n = n" + " + n" * limits.DEPTH), "line 12 is nested too deeply: the limit"),
        (with_line("t = " + "n, " * limits.EXPRESSION_NODES), "limit of 10,000 nodes"),
        (with_line("\n" * limits.KERNEL_LINES), "longer than the limit of 5,000 lines"),
        (with_line(("t = " + "n, " * 9000 + "\n    ") * 12), "limit of 100,000 nodes"),
        (loop_nest(18), "limit of 3,000 steps of analysis"),
    ],
    ids=["depth", "expression", "lines", "nodes", "work"],
)
def test_a_kernel_past_a_limit_is_left_alone_and_its_neighbour_is_not(
    kfix, monkeypatch, text, reason
):
    monkeypatch.setattr(limits, "WORK", 3000)
    neighbour = slice(SLOW.index("@njit"), None)
    Path("k.py").write_text(text + SLOW[neighbour].replace("def f", "def g"))
    run = kfix("k.py", "--write", "--explain")
    assert run.status == 0
    assert reason in run.err
    assert Path("k.py").read_text() == text + FIXED[neighbour].replace("def f", "def g")


@pytest.mark.parametrize(
    "line",
    [
        "n = n" + " + n" * (limits.DEPTH - 5),
        "if n == 0:\n        n = 1" + "\n    elif n == 1:\n        n = 2" * (limits.DEPTH - 5),
    ],
    ids=["sum", "elif"],
)
def test_the_deepest_kernel_allowed_fits_the_stack(kfix, line):
    Path("k.py").write_text(with_line(line))
    assert "x[i, k] += x[i - 1, k]" in kfix("k.py").out


def test_large_files(kfix, monkeypatch):
    padding = "#" * limits.CODE_BYTES
    Path("k.py").write_text(SLOW + padding)
    Path("n.ipynb").write_text(notebook(SLOW + padding))
    Path("table.py").write_text(padding + "\nx = 1\n")
    run = kfix(".", "--check")
    assert run.status == 2
    assert run.err.splitlines()[:-1] == [
        f"{name}: error: {limits.TOO_MUCH_CODE}" for name in ("k.py", "n.ipynb")
    ]
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    assert "larger than the limit of 1 MiB" in kfix("table.py").err
    assert "larger than the limit of 1 MiB" in kfix("-", stdin=padding + "\n").err


@pytest.mark.parametrize(
    ("line", "version"),
    [
        ("type Grid = list[float]", (3, 12)),
        ("def first[T](items): pass", (3, 12)),
        ('print(f"{names["a"]}")', (3, 12)),
        ("class Box[T = int]: pass", (3, 13)),
        ('greeting = t"hello {name}"', (3, 14)),
        ("try: pass\nexcept KeyError, OSError: pass", (3, 14)),
    ],
)
def test_newer_syntax_names_the_python_that_it_needs(kfix, line, version):
    Path("k.py").write_text(f"{SLOW}{line}\n")
    Path("n.ipynb").write_text(notebook(f"{SLOW}{line}\n"))
    for run in (kfix("k.py"), kfix("n.ipynb")):
        if sys.version_info >= version:
            assert run.status == 1
        else:
            assert run.status == 2
            assert f"needs Python {version[0]}.{version[1]}, and kfix is running on" in run.err


def test_a_slip_is_not_blamed_on_the_version(kfix):
    Path("k.py").write_text("def f(t, 'a'):\n")
    assert "needs Python" not in kfix("k.py").err


def test_settings_that_nest_too_deeply(kfix):
    Path("k.py").write_text(SLOW)
    Path("pyproject.toml").write_text("[tool.kfix]\nexclude = " + "[" * 5000 + "]" * 5000)
    assert kfix("k.py").err.startswith("pyproject.toml: error: the TOML is too deep")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"[tool.kfix]\rexplain = true\r", "not in CR"),
        ("[tool.kfix]\r\nexplain =\xa0true\r\n".encode(), "invisible U+00A0"),
        ("[tool.kfix]\n".encode("utf-16"), "not valid UTF-8"),
        ("[tool.kfix]\n# caf\xe9\n".encode("cp1252"), "not valid UTF-8"),
        ('[tool.kfix]\nindex-bits = "64"\n'.encode("utf-8-sig"), "without quotes"),
    ],
)
def test_settings_as_people_save_them_name_the_cause(kfix, saved, cause):
    Path("k.py").write_text(SLOW)
    Path("pyproject.toml").write_bytes(saved)
    run = kfix("k.py")
    assert run.status == 2
    assert cause in run.err
