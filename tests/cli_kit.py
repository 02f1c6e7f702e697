"""One small file, before and after kfix, and ways to put it in repositories and notebooks."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from kit import module_text

ROOT = Path(__file__).parents[1]
SLOW = module_text(
    """
    @njit
    def f(n):
        x = np.ones((n, 3))
        for i in range(1, n):
            x[i] += x[i - 1]
        return x
    """
)
FIXED = SLOW.replace("x[i] += x[i - 1]", "for k in range(3):\n            x[i, k] += x[i - 1, k]")


def git(*words, folder=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(files):
    """Writes the files and commits everything, in the current folder."""
    if not Path(".git").exists():
        git("init", "-q", "-b", "main")
    for name, text in files.items():
        Path(name).write_text(text)
    git("add", ".")
    git("commit", "-qm", "Change")


def notebook(*sources, **layout):
    """A heading, then a code cell with an output for each source, as Jupyter saves them."""
    output = {"name": "stdout", "output_type": "stream", "text": ['"source": [1.0]\n']}
    code = {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [output]}
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Héat"]}]
    cells += [{**code, "source": source.splitlines(keepends=True)} for source in sources]
    document = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, **{"indent": 1, "ensure_ascii": False, **layout}) + "\n"


def copy_of_project(folder):
    """What a user's checkout of kfix has that an installer or a hook reads."""
    folder.mkdir()
    for name in ("rewrite", "rules"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    return folder


def code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
