"""A precondition must hold for every call that the package shows, run or not."""

import pytest

from kfix.api import all_rules, rewrite_bytes
from kfix.measure.observations import CompiledSignature
from kfix.settings import Settings
from kfix.tune.candidate import Candidates, Plan
from kit import data, module_text, seen

DOUBLE = """
@njit
def double(x, out):
    for i in range(x.shape[0]):
        out[i] = 2.0 * x[i]
"""
KEY = ("double", 0)
OBSERVED = seen("x out", (data(4, 7), data(4, 7)))
IN_PRANGE = """
@njit(parallel=True)
def user(a, b):
    for n in prange(len(a)):
        double(a[n], b[n])
"""
PLAIN_USER = "@njit\ndef user(a, b):\n    double(a, b)"


def candidates_for(folder, user, is_apart=False, kernel=DOUBLE):
    (folder / "__init__.py").write_text("")
    if is_apart:
        (folder / "user.py").write_text("from .core import double\n" + module_text(user))
    path = folder / "core.py"
    path.write_text(module_text(kernel + ("" if is_apart else f"\n{user}")))
    plain = rewrite_bytes(path.read_bytes(), path, Settings(), str(path))
    candidates = Candidates(plain, Settings(), all_rules())
    candidates.seen = {KEY: OBSERVED}
    return candidates


def built(candidates):
    candidate = candidates.build(Plan(tuned=frozenset({KEY})))
    assert not candidate.errors
    return candidate


@pytest.mark.parametrize("is_apart", [False, True])
@pytest.mark.parametrize(
    ("user", "reason"),
    [
        (IN_PRANGE, "`user` may run it on a worker thread"),
        ("@cuda.jit\ndef user(a, b):\n    double(a, b)", "`user` runs it on CUDA"),
        ("@njit\ndef user(f, a):\n    f(a, a)\n\nSTEPS = [double]", "it is passed around"),
        (PLAIN_USER, "`user` is not known to pass"),
        ('@njit("(f8[:], f8[:])")\ndef user(a, b):\n    double(a, b)', ""),
        ("def user():\n    a = np.ones((2, 3, 4))\n    double(a, np.empty_like(a))", ""),
        ("def user(a):\n    double(a[:-1], a[1:])", ""),
        ("def user(out):\n    double([1.0, 2.0], out)", ""),
    ],
)
def test_no_precondition_that_a_caller_may_break(tmp_path, user, reason, is_apart):
    candidate = built(candidates_for(tmp_path, user, is_apart))
    assert not candidate.preconditions
    assert reason in candidate.withheld.get(KEY, "")


@pytest.mark.parametrize("is_apart", [False, True])
@pytest.mark.parametrize(
    "user",
    [
        "@njit\ndef user():\n    double(np.ones((2, 5)), np.ones((2, 5)))",
        "def user(a, b):\n    double(a, b), double(a, a), double(a[:4], a[4:]), double(*b)",
        "def user(n):\n    double(np.ones((n, 2)), np.ones((n, 2)))",
    ],
)
def test_caller_that_satisfies_it_costs_nothing(tmp_path, user, is_apart):
    assert "2-D" in built(candidates_for(tmp_path, user, is_apart)).preconditions[KEY]


def test_array_that_is_visibly_passed_twice_is_not_refused(tmp_path):
    reverse = DOUBLE.replace("* x[i]", "* x[i, ::-1]")
    assert built(candidates_for(tmp_path, "", kernel=reverse)).preconditions
    user = "def user(a):\n    double(a, a)"
    assert not built(candidates_for(tmp_path, user, kernel=reverse)).preconditions


def test_caller_in_another_module_is_known_by_its_own_observations(tmp_path):
    candidates = candidates_for(tmp_path, PLAIN_USER, is_apart=True)
    user = str((tmp_path / "user.py").resolve()), "user"
    candidates.callers.observed = {user: seen("a b", (data(2, 5), data(2, 5)))}
    assert built(candidates).preconditions


def test_signature_that_the_workload_compiled_stays_allowed(tmp_path):
    candidates = candidates_for(tmp_path, "")
    name = str((tmp_path / "core.py").resolve()), "double"
    candidates.callers.compiled = [CompiledSignature(name, (("float64", 1),) * 2, "")]
    assert not built(candidates).preconditions
