import json
from pathlib import Path

from kit import module_text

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
