import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cli_kit import FIXED, SLOW
from corpus_files import CORPUS, rewritten
from kfix.errors import InputError
from kfix.source import disk
from platforms.needs import needs_posix


def write(name, text=SLOW):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_diff_check_and_write(kfix):
    path = write("k.py")
    diff, check = kfix("k.py"), kfix("k.py", "--check")
    assert (diff.status, check.status, check.out) == (1, 1, "")
    assert diff.out.startswith("--- a/k.py\n+++ b/k.py\n")
    assert check.err.startswith("k.py:11:9 element-loop update `x[i]`")
    assert "\x1b" not in diff.out + diff.err
    assert path.read_text() == SLOW
    assert kfix("k.py", "--write").status == 0
    assert path.read_text() == FIXED
    assert kfix("k.py").status == 0


def test_diff_applies_with_git_in_every_saved_form(kfix):
    shutil.copytree(CORPUS / "forms", "with space é", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=kfix(".").raw, check=True)
    for form in CORPUS.glob("forms/*.py"):
        assert Path("with space é", form.name).read_bytes() == rewritten(form).rewritten


def test_hints_do_not_change_the_exit_code_and_refusals_need_explain(kfix):
    body = (
        "@njit\ndef g(z):\n    z[1:] = z[:-1]\n    for _ in range(3):\n        z[0, :] = z[1, :]\n"
    )
    write("k.py", FIXED + body)
    plain, explained = kfix("k.py"), kfix("k.py", "--explain")
    assert plain.status == explained.status == 0
    assert "hint: could store `z[0, :]` element by element, given `assert z.ndim == 2`" in plain.err
    assert "left alone" not in plain.err
    assert "left alone: the rank of `z[1:]` is not known" in explained.err


def test_a_habit_gets_one_hint_in_a_run(kfix):
    kernel = '@njit("void(f8[:])")\ndef {}(z):\n    for i in range(len(z)):\n        z[i] += 1.0\n'
    for name in ("a.py", "b.py"):
        write(name, FIXED + kernel.format("g") + kernel.format("h"))
    assert kfix(".").err.count("a signature for contiguous arrays") == 1


def test_json(kfix):
    write("k.py")
    run = kfix("k.py", "missing.py", "--output-format", "json")
    report = json.loads(run.out)
    (file,) = report["files"]
    assert (run.status, report["version"], file["changed"], file["written"]) == (2, 1, True, False)
    assert file["kernels"] == [{"name": "f", "line": 7, "target": "cpu", "changed": True}]
    assert [(f["kind"], f["rule"], f["line"]) for f in file["findings"]] == [
        ("fix", "element-loop", 11)
    ]
    assert report["errors"][0]["path"] == "missing.py"


def test_standard_input(kfix):
    assert kfix("-", "--write", stdin=SLOW).out == FIXED
    assert kfix("-", "--write", stdin=FIXED).out == FIXED
    assert kfix("--stdin-filename", "a.py", stdin=SLOW).out.startswith("--- a/a.py")


@pytest.mark.parametrize(
    ("old", "comment", "status"),
    [
        ("x[i - 1]", "# kfix: ignore", 0),
        ("def f(n):", "# kfix: ignore", 0),
        ("x[i - 1]", "# noqa  # kfix: ignore[element-loop, row-view]", 0),
        ("x[i - 1]", "# kfix: ignore[inline-call]", 1),
        ("x[i - 1]", "# kfix: ignore[no-such-rule]", 2),
    ],
)
def test_suppression(kfix, old, comment, status):
    write("k.py", SLOW.replace(old, f"{old}  {comment}"))
    assert kfix("k.py").status == status


def test_select_and_ignore(kfix):
    write("k.py")
    assert "x_i += x[i - 1]" in kfix("k.py", "--ignore", "element-loop").out
    assert kfix("k.py", "--select", "inline-call,cuda-row-fill").status == 0
    write("pyproject.toml", '[tool.kfix]\nignore = ["element-loop", "row-view"]\n')
    assert kfix("k.py").status == 0
    assert kfix("k.py", "--select", "element-loop").status == 1


def test_folders(kfix):
    for name in (
        "a.py",
        "sub/b.py",
        "sub/skip.py",
        "gen/c.py",
        "vendor/d.py",
        ".venv/e.py",
        "f.txt",
    ):
        write(name)
    write(".gitignore", "gen/\n")
    write("sub/.gitignore", "*.py\n!b.py\n")
    write("pyproject.toml", '[tool.kfix]\nexclude = ["vendor"]\n')
    found = [line.split(":")[0] for line in kfix(".", "a.py", "--check").err.splitlines()[:-1]]
    assert found == ["a.py", "sub/b.py"]
    assert kfix("vendor/d.py").status == 1
    assert kfix("vendor/d.py", "--force-exclude").status == 0


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b"x = 1\ndef f(:\n", "bad.py:2:7: error: syntax error"),
        (b"\x7fELF\0\0", "bad.py: error: the file is binary"),
        ("x = 1".encode("utf-16"), "bad.py: error: the file is saved as UTF-16"),
        (b"x = 1\n\ny = '\xe9'\n", "bad.py:3: error: not valid utf-8"),
        (b"# coding: nonsense\n", "bad.py:1: error: unknown encoding"),
    ],
)
def test_bad_file_does_not_stop_the_others(kfix, content, line):
    write("bad.py", content)
    good = write("good.py")
    run = kfix("bad.py", "good.py", "--write")
    assert run.status == 2
    assert run.err.startswith(line)
    assert good.read_text() == FIXED


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ("selct = []", "pyproject.toml:3: error: [tool.kfix]: unknown key 'selct'; did you mean"),
        ('ignore = ["x"]', "pyproject.toml:3: error: [tool.kfix] ignore: unknown rule 'x'"),
        ("index-bits = 16", "pyproject.toml:3: error: [tool.kfix] index-bits: unknown width 16"),
        ('wrappers = { a = "jax.jit" }', "pyproject.toml:3: error: [tool.kfix] wrappers: 'a' must"),
        ("exclude = [", "pyproject.toml: error: not valid TOML"),
    ],
)
def test_bad_settings(kfix, table, line):
    write("k.py")
    write("pyproject.toml", f"[project]\n[tool.kfix]\n{table}\n")
    run = kfix("k.py", ".")
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert run.err.startswith(line)


@pytest.mark.parametrize(
    "words",
    ["", "k.py --write --check", "k.py --select x", "k.py --frobnicate", "rules x", "bench"],
)
def test_bad_usage(kfix, words):
    write("k.py")
    run = kfix(*words.split())
    assert (run.status, len(run.err.splitlines())) == (2, 1)


def test_rules_and_version(kfix):
    assert "cuda-while-loop" in kfix("rules").out
    assert "def _overlap(a, b):" in kfix("rules", "element-loop").out
    assert kfix("--version").out.startswith("kfix 0.")


@needs_posix
def test_write_keeps_mode_and_symlink(kfix):
    real = write("real/k.py")
    real.chmod(0o754)
    Path("link.py").symlink_to(real)
    assert kfix("link.py", "--write").status == 0
    assert Path("link.py").is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == (FIXED, 0o754)
    assert os.listdir("real") == ["k.py"]


def test_file_that_changed_or_is_read_only_is_not_overwritten(kfix):
    path = write("k.py")
    with pytest.raises(InputError, match="changed after it was read"):
        disk.replace(path, b"what it held before", b"new")
    path.chmod(0o444)
    assert kfix("k.py", "--write").status == 2
    assert (path.read_text(), os.listdir()) == (SLOW, ["k.py"])


def test_failure_in_one_kernel_leaves_only_that_one_alone(kfix, monkeypatch):
    from kfix.lowering.store import Store

    def explode(self):
        raise KeyError("boom")

    monkeypatch.setattr(Store, "as_elements", explode)
    path = write("k.py", SLOW + "@cuda.jit\ndef g(x):\n    for i in range(99):\n        x[i] = 0\n")
    run = kfix("k.py", "--write")
    assert run.status == 2
    assert "k.py:8:1 kernel error: `f` is left alone: kfix failed on it" in run.err
    assert path.read_text().startswith(SLOW)
    assert "while i < 99" in path.read_text()


@pytest.mark.parametrize(
    ("text", "heavy"), [(SLOW, "numba numpy"), ("x = 1\n", "libcst kfix_rules typer")]
)
def test_plain_run_imports_nothing_heavy(kfix, text, heavy):
    write("k.py", "raise SystemExit('user code ran')\n" + text)
    script = (
        "import sys; from kfix.cli.main import main; main(['k.py', '--check']); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "kfix.api" in modules.split()
    assert not set(heavy.split()) & set(modules.split())


def test_html_page_has_the_findings(kfix):
    write("k.py", SLOW)
    assert kfix("k.py", "--html", "k.html").status == 1
    assert "element-loop" in Path("k.html").read_text("utf-8")
    assert kfix("k.py", "--html", "missing/k.html").status == 2
