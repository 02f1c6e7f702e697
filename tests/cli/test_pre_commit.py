"""The hooks, installed by real pre-commit from a git copy of this project."""

import os
import subprocess
import sys

from cli_kit import FIXED, SLOW, copy_of_project, git, notebook


def test_hooks(tmp_path):
    hooks, project = copy_of_project(tmp_path / "kfix"), tmp_path / "project"
    project.mkdir()
    for folder in (hooks, project):
        git("init", "-q", folder=folder)
    git("add", ".", folder=hooks)
    git("commit", "-qm", "Hooks", folder=hooks)
    (project / ".pre-commit-config.yaml").write_text(
        f"repos:\n- repo: {hooks}\n  rev: {git('rev-parse', 'HEAD', folder=hooks).strip()}\n"
        "  hooks: [{id: kfix-check}, {id: kfix}]\n"
    )
    (project / "pyproject.toml").write_text('[tool.kfix]\nexclude = ["kept.py"]\n')
    for name in ("k.py", "kept.py"):
        (project / name).write_text(SLOW)
    (project / "n.ipynb").write_text(notebook(SLOW), "utf-8")
    git("add", ".", folder=project)

    def run(hook):
        command = [sys.executable, "-m", "pre_commit", "run", hook, "--all-files"]
        environment = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "cache")}
        return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)

    checked = run("kfix-check")
    assert checked.returncode == 1
    assert "k.py:11:9 element-loop" in checked.stdout
    assert (project / "k.py").read_text() == SLOW
    assert "files were modified by this hook" in run("kfix").stdout
    assert [(project / name).read_text() for name in ("k.py", "kept.py")] == [FIXED, SLOW]
    assert (project / "n.ipynb").read_text("utf-8") == notebook(FIXED)
    assert run("kfix-check").returncode == 0
