"""Which files of a folder are read."""

import json
from pathlib import Path

import pytest

from cli_kit import SLOW, commit, git, notebook

PYTHON_2 = 'print "hello"\n'


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def read(kfix, folder="."):
    report = json.loads(kfix(folder, "--output-format", "json").out)
    assert report["errors"] == []
    return [file["path"] for file in report["files"]]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """In place of the user's own settings of git."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "config"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    return folder


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("*\n!*/\n!*.py", ["a.py", "data/deep/x.py", "data/v.py", "data/é.py"]),
        ("data/**\n!data/v.py", ["a.py", "data/v.py"]),
        ("data/\n!data/v.py", ["a.py"]),
        ("/*.py\ndeep", ["data/v.py", "data/é.py"]),
    ],
)
def test_patterns_mean_what_they_do_to_git(kfix, patterns, expected):
    git("init", "-q")
    write(dict.fromkeys(["a.py", "data/v.py", "data/é.py", "data/deep/x.py"], ""))
    write({".gitignore": patterns})
    assert read(kfix) == expected
    if inside := [name for name in expected if name.startswith("data")]:
        assert read(kfix, "data") == inside


def test_tracked_file_is_read_though_it_matches(kfix):
    write({"gen/kept.py": "", "gone.py": ""})
    commit({})
    Path("gone.py").unlink()
    write({".gitignore": "gen/", "gen/new.py": ""})
    assert read(kfix) == ["gen/kept.py"]
    assert read(kfix, "gen") == ["gen/kept.py", "gen/new.py"]


def test_global_excludes_and_those_of_a_worktree(kfix, home, monkeypatch):
    commit({"a.py": ""})
    git("worktree", "add", "-q", "other")
    write({home / "git/ignore": "mine.py", ".git/info/exclude": "local.py"})
    monkeypatch.chdir("other")
    write(dict.fromkeys(["mine.py", "local.py", "new.py"], ""))
    assert read(kfix) == ["a.py", "new.py"]


def test_each_repository_answers_for_its_own_files(kfix, monkeypatch):
    for name in ("one", "one/inner"):
        git("init", "-q", name)
        write(dict.fromkeys([f"{name}/a.py", f"{name}/b.py"], ""))
    write({"one/.gitignore": "a.py", "one/inner/.git/info/exclude": "b.py"})
    monkeypatch.setenv("GIT_DIR", "one/.git")  # as in a hook
    assert read(kfix) == ["one/b.py", "one/inner/a.py"]


@pytest.mark.parametrize("is_repository", [False, True])
def test_ignore_files_count_without_git(kfix, monkeypatch, is_repository):
    if is_repository:
        git("init", "-q")
    write({".gitignore": "gen/\nb.py", "a.py": "", "b.py": "", "gen/c.py": ""})
    monkeypatch.setenv("PATH", "")
    assert (read(kfix), read(kfix, "gen")) == (["a.py"], ["gen/c.py"])


@pytest.mark.parametrize(
    ("name", "text"),
    [("old.py", PYTHON_2), ("old.py", "@property\ndef f(:"), ("old.py", "\0"), ("n.ipynb", "{")],
)
def test_unreadable_file_with_no_sign_of_numba_is_passed_over(kfix, name, text):
    write({name: text, "k.py": SLOW})
    run = kfix(".", "--write")
    assert (run.status, name in run.err) == (0, False)
    assert "passed over" in kfix(".", "--explain").err
    assert kfix(name).status == kfix(".", name).status == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("old.py", SLOW + PYTHON_2),
        ("old.py", f"from tools import fast\n@fast\ndef f(): {PYTHON_2}"),
        ("old.py", f"@turbo\ndef f(): {PYTHON_2}"),
        ("n.ipynb", notebook(SLOW)[:-9]),
    ],
)
def test_unreadable_file_that_may_hold_a_kernel_is_an_error(kfix, name, text):
    write({name: text, "tools.py": "from numba import njit as fast"})
    write({"pyproject.toml": '[tool.kfix]\nwrappers = { turbo = "njit" }'})
    run = kfix(".")
    assert (run.status, run.err.startswith(name)) == (2, True)
