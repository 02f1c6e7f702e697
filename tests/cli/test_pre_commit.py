"""The hooks, installed by real pre-commit from a git copy of this project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from cli_kit import FIXED, SLOW

ROOT = Path(__file__).parents[2]
SHIPPED = ("rewrite", "rules", "pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_hooks(tmp_path):
    hooks, project = tmp_path / "kfix", tmp_path / "project"
    for folder in (hooks, project):
        folder.mkdir()
        git(folder, "init", "-q")
    for name in SHIPPED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, hooks / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, hooks)
    git(hooks, "add", ".")
    git(hooks, "commit", "-qm", "Hooks")
    (project / ".pre-commit-config.yaml").write_text(
        f"repos:\n- repo: {hooks}\n  rev: {git(hooks, 'rev-parse', 'HEAD').strip()}\n"
        "  hooks: [{id: kfix-check}, {id: kfix}]\n"
    )
    (project / "pyproject.toml").write_text('[tool.kfix]\nexclude = ["kept.py"]\n')
    for name in ("k.py", "kept.py"):
        (project / name).write_text(SLOW)
    git(project, "add", ".")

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
    assert run("kfix-check").returncode == 0
