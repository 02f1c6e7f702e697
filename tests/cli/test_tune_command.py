import json
from pathlib import Path

from cli_kit import SLOW, commit, notebook
from kit import PRELUDE, module_text

SOURCE = module_text(
    """
    @njit
    def f(points, labels):
        sums = np.zeros((3, points.shape[1]))
        for i in range(points.shape[0]):
            sums[labels[i]] += points[i]
        return sums
    """
)
WORKLOAD = ("--call", "f(np.ones((4, 6)), np.array([0, 1, 2, 1]))", "--min-gain", "0")


def test_tune_writes_once(kfix):
    path = Path("k.py")
    path.write_text(SOURCE)
    run = kfix("tune", "k.py", *WORKLOAD, "--write", "--output-format", "json")
    (kernel,) = json.loads(run.out)["kernels"]
    assert (run.status, kernel["equality"]["verdict"]) == (0, "same")
    assert kernel["preconditions"] == {"f": "2-D points; 1-D labels"}
    tuned = path.read_text()
    assert "for k in range(sums.shape[1]):" in tuned
    assert kfix("k.py").status == kfix("tune", "k.py", *WORKLOAD).status == 0
    assert path.read_text() == tuned


def test_tune_reviews_a_notebook(kfix):
    shift = "@njit\ndef shift(old, new):\n    for _ in range(2):\n        new[1:] = old[:-1] * 2"
    cells = [PRELUDE, f"%%time\n{shift}", "%time shift(np.ones(9), np.ones(9))"]
    cells.append(SLOW.removeprefix(PRELUDE))  # could be rewritten, but has not been touched
    commit({"n.ipynb": notebook(cells[0], cells[3])})
    path = Path("n.ipynb")
    path.write_text(notebook(*cells), "utf-8")
    flags = "--min-gain 0 --write --changed-since HEAD --output-format markdown"
    run = kfix("tune", "n.ipynb", *flags.split())
    assert run.status == 0
    for part in ("Rewrote 1 kernel.", "+def _overlap(a, b):", "**Preconditions.**", "are the same"):
        assert part in run.out
    saved = ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"][1:]]
    assert saved[1].startswith("%%time\n@njit\ndef _overlap(a, b):")
    assert (saved[0], *saved[2:]) == (cells[0], *cells[2:])
    assert kfix("n.ipynb", "--changed-since", "HEAD").status == 0
