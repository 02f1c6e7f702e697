"""The steps of action.yml, run by bash as a runner would, and the workflows in the manual."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from cli_kit import ROOT, SLOW, code_blocks, commit, copy_of_project, git
from kit import PRELUDE
from platforms.needs import needs_posix

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = code_blocks("review.md", "yaml")
# Answers a query from a saved page, and notes any other request with its body.
GH = """
gh() {
    if [ "$2" = --paginate ]; then jq -r "$5" "$(basename "$3").json"
    else { echo "$3 $4"; cat "${6#body=@}"; } >> sent; fi
}
"""


def run_action(runner, **given):
    inputs = {name: details["default"] for name, details in ACTION["inputs"].items()} | given
    for step in ACTION["runs"]["steps"]:
        assert step["shell"] == "bash" and "${{" not in step["run"]
        variables = {
            name: inputs[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", value)[1]]
            for name, value in step["env"].items()
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=runner | variables, capture_output=True, text=True)
        if done.returncode:
            break
    return done


@needs_posix
def test_steps(tmp_path, monkeypatch):
    summary, outputs, checkout = (tmp_path / name for name in ("summary", "outputs", "checkout"))
    runner = {
        **os.environ,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "GITHUB_ACTION_PATH": str(copy_of_project(tmp_path / "action")),
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_OUTPUT": str(outputs),
        "RUNNER_TEMP": str(tmp_path),
        "PIP_COMPILE": "false",  # saves seconds
    }
    checkout.mkdir()
    monkeypatch.chdir(checkout)
    commit({"my kernels.py": SLOW})
    base = {"changed-since": git("rev-parse", "HEAD").strip()}
    edited = SLOW + SLOW.removeprefix(PRELUDE).replace("f(", "g(")
    # Named as the modules that the action runs, which must not be taken from the checkout.
    namesakes = {f"{name}.py": "raise SystemExit(9)\n" for name in ("venv", "pip", "kfix")}
    commit({"my kernels.py": edited, **namesakes})

    done = run_action(runner, **base)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^::(\w+) .*line=(\d+)", done.stdout, re.MULTILINE) == [("warning", "17")]
    assert "### `g` in `my kernels.py`" in summary.read_text()
    assert (
        Path(outputs.read_text().strip().removeprefix("report=")).read_text() == summary.read_text()
    )

    assert run_action(runner, **base, **{"fail-on-changes": "true"}).returncode == 1
    assert run_action(runner, **base, args='"unclosed').returncode == 2
    measure = 'bench "my kernels.py" --call "f(2)" --against no-such-branch'
    assert run_action(runner, **base, args="venv.py", measure=measure).returncode == 2
    assert "git knows no revision" in summary.read_text().partition("## kfix bench")[2]
    assert (tmp_path / "kfix-report.md").read_text().startswith("## kfix bench")


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize(
    ("earlier", "request_made"),
    [(False, "POST repos/o/r/issues/7/comments"), (True, "PATCH repos/o/r/issues/comments/1")],
)
@needs_posix
def test_the_comment_replaces_only_its_own(tmp_path, earlier, request_made):
    step = yaml.safe_load(WORKFLOWS[1])["jobs"]["comment"]["steps"][-1]
    mark, bot, report = step["env"]["MARK"], "github-actions[bot]", "→" * 60_000
    comments = [(1, bot, mark)] * earlier + [(2, "someone", mark), (3, bot, f"Coverage {mark}")]
    pages = {
        "pulls": [{"number": n, "head": {"sha": f"sha{n}"}} for n in (6, 7)],
        "comments": [{"id": n, "user": {"login": by}, "body": body} for n, by, body in comments],
    }
    for name, page in pages.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(page))
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / "kfix-report.md").write_text(report, "utf-8")
    given = {"MARK": mark, "GH_REPO": "o/r", "HEAD_SHA": "sha7", "RUNNER_TEMP": str(tmp_path)}
    command = ["bash", "-eo", "pipefail", "-c", GH + step["run"]]
    subprocess.run(command, env=os.environ | given, check=True)
    assert (tmp_path / "sent").read_text("utf-8") == f"{request_made}\n{mark}\n{report}"


def test_workflow_that_runs_a_forks_code_can_only_read():
    review, comment = map(yaml.safe_load, WORKFLOWS)
    assert (review[True], review["permissions"]) == ("pull_request", {"contents": "read"})
    (step,) = (s for s in review["jobs"]["kfix"]["steps"] if "kfix@" in s.get("uses", ""))
    assert step["with"].keys() <= ACTION["inputs"].keys()
    assert not any("checkout" in s.get("uses", "") for s in comment["jobs"]["comment"]["steps"])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint(tmp_path):
    """As a local action, action.yml is checked too."""
    git("init", "-q", folder=tmp_path)
    shutil.copy(ROOT / "action.yml", tmp_path)
    folder = tmp_path / ".github" / "workflows"
    folder.mkdir(parents=True)
    for number, text in enumerate(WORKFLOWS):
        (folder / f"{number}.yml").write_text(text.replace("OWNER/kfix@COMMIT", "./"))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
