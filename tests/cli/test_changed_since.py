import json
from pathlib import Path

import pytest

from cli_kit import FIXED, SLOW, commit, git, notebook
from kit import PRELUDE

F = SLOW.removeprefix(PRELUDE)
G = F.replace("def f", "def g")
EDITED_G = G.replace("ones", "zeros")


def touched(kfix, revision="HEAD"):
    run = kfix(".", "--changed-since", revision, "--output-format", "json")
    report = json.loads(run.out)
    assert report["errors"] == []
    return [f"{file['path']} {k['name']}" for file in report["files"] for k in file["kernels"]]


def test_only_the_touched_kernel_is_rewritten(kfix):
    commit({"k.py": SLOW + G})
    assert kfix(".", "--changed-since", "HEAD").status == 0
    Path("k.py").write_text(PRELUDE + EDITED_G + "\n" + F)
    run = kfix(".", "--changed-since", "HEAD", "--write")
    assert run.err.splitlines()[-1] == "1 kernel in 1 file: 1 rewritten"
    rewritten = FIXED.removeprefix(PRELUDE).replace("def f", "def g").replace("ones", "zeros")
    assert Path("k.py").read_text() == PRELUDE + rewritten + "\n" + F


def test_new_renamed_and_broken_files(kfix, monkeypatch):
    Path("sub").mkdir()
    commit({"old.py": SLOW + G, "broken.py": "def (", "n.ipynb": notebook(SLOW, G)})
    git("mv", "old.py", "sub/né w.py")
    Path("sub/né w.py").write_text(SLOW + EDITED_G)
    Path("n.ipynb").write_text(notebook("x = 1", SLOW, EDITED_G))
    Path("untracked.py").write_text(SLOW)
    assert touched(kfix) == ["n.ipynb g", "sub/né w.py g", "untracked.py f"]
    monkeypatch.chdir("sub")
    assert touched(kfix) == ["né w.py g"]


def test_what_the_other_branch_did_since_does_not_count(kfix):
    commit({"k.py": SLOW + G})
    git("branch", "topic")
    commit({"k.py": FIXED + G})
    git("checkout", "-q", "topic")
    commit({"k.py": SLOW + EDITED_G})
    assert touched(kfix, "main") == ["k.py g"]


def test_bench_does_not_run_for_untouched_kernels(kfix):
    commit({"k.py": SLOW + "raise SystemExit(1)\n"})
    run = kfix("bench", "k.py", "--changed-since", "HEAD")
    assert (run.status, "nothing to measure" in run.out) == (0, True)


@pytest.mark.parametrize("revision", ["nope", "--output=x", ""])
def test_bad_revision(kfix, revision):
    commit({"a.py": SLOW, "b.py": SLOW})
    run = kfix(".", f"--changed-since={revision}")
    assert (run.status, len(run.err.splitlines())) == (2, 1)
    assert "git knows no revision" in run.err


def test_outside_a_repository(kfix):
    Path("k.py").write_text(SLOW)
    run = kfix("k.py", "--changed-since", "HEAD")
    assert (run.status, "in a git repository" in run.err) == (2, True)


def test_submodule_is_passed_over(kfix, monkeypatch):
    Path("library").mkdir()
    with monkeypatch.context() as inside:
        inside.chdir("library")
        commit({"lib.py": SLOW})
    Path("project").mkdir()
    monkeypatch.chdir("project")
    commit({"k.py": SLOW})
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "vendor")
    commit({"k.py": SLOW + G})
    git("tag", "v1", "HEAD~")
    assert touched(kfix, "v1") == touched(kfix, "HEAD~") == ["k.py g"]
    for named in ("vendor", "vendor/lib.py"):
        assert kfix(named, "--changed-since", "v1").status == 0
    assert "git knows no revision" in kfix("vendor", "--changed-since", "nope").err
    assert "vendor/lib.py:11" in kfix(".").err
    Path("vendor/lib.py").write_text(SLOW + G)
    assert touched(kfix) == []
    monkeypatch.chdir("vendor")
    assert touched(kfix) == ["lib.py g"]
