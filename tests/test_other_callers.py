"""A precondition must hold for every call that the package shows, run or not."""

import pytest

from kfix.api import all_rules, rewrite_bytes
from kfix.conditions.observed import Observed
from kfix.measure.observations import CompiledSignature
from kfix.settings import Settings
from kfix.tune.candidate import Candidates
from kfix.tune.plan import Plan
from kit import data, module_text, rewrite, seen

DOUBLE = """
@njit
def double(x, out):
    for i in range(x.shape[0]):
        out[i] = 2.0 * x[i]
"""
KEY = ("double", 0)
ONE_LOOP = Settings(ignore=frozenset({"staged-store"}))  # which would allow for overlap
OBSERVED = seen("x out", (data(4, 7), data(4, 7)))
IN_PRANGE = """
@njit(parallel=True)
def user(a, b):
    for n in prange(len(a)):
        double(a[n], b[n])
"""
FITTING = "double(np.ones((2, 5)), np.ones((2, 5)))"
THREADED = "@njit(parallel=True)\ndef user():\n    "
ON_THREAD, PASSED_AROUND, UNREAD = "on a worker thread", "it is passed around", "does not read"
PLAIN_USER = "@njit\ndef user(a, b):\n    double(a, b)"


def candidates_for(folder, user, is_apart=False, kernel=DOUBLE):
    (folder / "__init__.py").write_text("")
    if is_apart:
        (folder / "user.py").write_text("from .core import double\n" + module_text(user))
    path = folder / "core.py"
    path.write_text(module_text(kernel + ("" if is_apart else f"\n{user}")))
    plain = rewrite_bytes(path.read_bytes(), path, Settings(), str(path))
    candidates = Candidates(plain, ONE_LOOP, all_rules())
    candidates.seen = {KEY: OBSERVED}
    return candidates


def widened_types(candidates):
    return candidates.callers.widened(candidates.kernels[KEY], Observed.of(OBSERVED)).types.values()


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
        ('@njit("(f8[:], f8[:])")\ndef user(a, b):\n    double(a, b)', "`user` is not known"),
        ("def user():\n    a = np.ones((2, 3, 4))\n    double(a, np.empty_like(a))", ""),
        ("def user(a):\n    double(a[:-1], a[1:])", ""),
        ("def user(out):\n    double([1.0, 2.0], out)", ""),
        (f"{THREADED}return [{FITTING} for _ in range(3)]", ON_THREAD),
        (f"{THREADED}work = lambda: {FITTING}\n    for _ in prange(3): work()", ON_THREAD),
        (f"{THREADED}turns = prange(3)\n    for _ in turns: {FITTING}", ON_THREAD),
        ("@njit\ndef user(a):\n    steps = (double,)\n    steps[0](a, a)", PASSED_AROUND),
        ("@njit\ndef user(c, a):\n    c.step(a, a)\n\nC = Config(step=double)", PASSED_AROUND),
        (f"from numba import cfunc\n@cfunc('void()')\ndef user():\n    {FITTING}", UNREAD),
        ("from numba import stencil\n@stencil\ndef user(a):\n    double(a[0], a[1])", UNREAD),
        (
            "from numba.extending import overload\n@overload(print)\ndef user(a):\n"
            f"    return lambda a: {FITTING}",
            UNREAD,
        ),
        (f"@own_jit\ndef user():\n    for _ in prange(3): {FITTING}", UNREAD),
        ("user = njit('(f4[:], f4[:])')(double.py_func)", ""),
        ("double.compile('(f4[:], f4[:])')", ""),
        ("user = njit(signatures())(double.py_func)", "types that kfix cannot read"),
        ("def user(a, b):\n    double(a.ravel(), b)", ""),
        ("def user(rng, b):\n    double(rng.normal(size=(3,)), b)", ""),
        ("def user(b):\n    double(np.arange(3.0), b)", ""),
        ("def user(b):\n    a = None\n    a = np.ones(3)\n    both = a, b\n    double(*both)", ""),
        ("def api(a):\n    double(a, np.empty_like(a))\n\napi(np.ones(3))", ""),
        ("def api(a, b):\n    double(a, b)\n\ndef user(a):\n    api(a[1:], a[:-1])", ""),
        ("def user(a, n):\n    b = a[1 : n + 1]\n    double(a[:n], b)", ""),
        ("def user(self):\n    double(self.a[:, :2], self.a[:, 2:])", ""),
        ("def user(a):\n    double(a[::2], a[1::2])", ""),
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
        "def user(a, n):\n    double(a[:n], a[n:]), double(a[0], a[1]), double(a[n], a[1 - n])",
        "def api(a):\n    if a.ndim == 2:\n        double(a, a.copy())\n\napi(np.ones(3))",
        "STEPS = [double]\n@njit\ndef user(a):\n    return a.sum() + np.random.rand()",
        f"{THREADED}for _ in range(3): {FITTING}",
    ],
)
def test_caller_that_satisfies_it_costs_nothing(tmp_path, user, is_apart):
    assert "2-D" in built(candidates_for(tmp_path, user, is_apart)).preconditions[KEY]


@pytest.mark.parametrize(
    "argument",
    [
        "a.astype(np.float32)",
        "2 * np.ones((n, 3), np.float32) + 1",
        "np.asarray(a, dtype='int32')",
        "cuda.to_device(np.arange(12).astype(int))",
        "cuda.device_array((n, 3), dtype=np.int32)",
    ],
)
def test_dtype_that_is_plain_to_see_stays_allowed(tmp_path, argument):
    candidates = candidates_for(tmp_path, f"def user(a, n):\n    double({argument}, a)")
    x, out = widened_types(candidates)
    assert x.options > out.options == {"float64"}


def test_cuda_launch_by_forall_counts(tmp_path):
    kernel = DOUBLE.replace("njit", "cuda.jit")
    candidates = candidates_for(tmp_path, "double.forall(9)(np.ones(9), a)", kernel=kernel)
    x, _ = widened_types(candidates)
    assert (x.min_rank, x.rank) == (1, None)


def test_no_signature_is_added_where_the_list_is_read():
    code = "@njit('void(f8[:])')\ndef f(x):\n    for i in range(len(x)):\n        x[i] += 1\n"
    assert rewrite(code, is_measured=True).changed
    assert not rewrite(code + "OTHER = njit(f.signatures[0])", is_measured=True).changed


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


LAGGED = """
@njit
def double(x, out, lag):
    for k in range(out.shape[0]):
        out[k] = x[k + lag]
"""


@pytest.mark.parametrize(
    ("user", "refused"),
    [
        ("for lag in (-1, 0, 1):\n        double(a, b, lag)", "lag < 0"),
        ("[double(a, b, lag) for lag in range(-2, 2)]", "lag < 0"),
        ("for lag, _ in [(-1, 0)]:\n        double(a, b, lag)", "lag < 0"),
        ("for lag in np.arange(-3, 4):\n        double(a, b, lag)", "lag < 0"),
        ("lag = 1\n    lag -= 3\n    double(a, b, lag)", "lag < 0"),
        ("double(a, b, -len(b))", "lag < 0"),
        ("for ahead in (False, True):\n        double(a, b, ahead)", "np.bool_"),
        ("double(a, b, Side.RIGHT)", "isinstance(lag"),
    ],
)
def test_items_of_a_loop_and_members_of_an_enum_are_plain_to_see(tmp_path, user, refused):
    def tuned(call):
        others = f"class Side(enum.IntEnum):\n    RIGHT = 1\ndef user(a, b):\n    {call}"
        candidates = candidates_for(tmp_path, others, kernel=LAGGED)
        candidates.seen = {KEY: seen("x out lag", (data(900), data(800), 1))}
        return built(candidates).data.decode()

    assert refused in tuned("double(a, b, 2)")
    assert refused not in tuned(user)


SQUARES = """
@njit
def double(x, out):
    for i in range(out.shape[0]):
        out[i, 0] = np.sum(x * x * i)
"""


@pytest.mark.parametrize(
    ("argument", "is_asked"),
    [("a", True), ("a.T", False), ("a[:, 1:]", False), ("np.ones((2, 2), order='F')", False)],
)
def test_memory_order_that_is_plain_to_see_stays_allowed(tmp_path, argument, is_asked):
    user = f"def user(a, b):\n    double({argument}, b)"
    text = built(candidates_for(tmp_path, user, kernel=SQUARES)).data.decode()
    assert ("c_contiguous" in text) == is_asked


@pytest.mark.parametrize(
    ("argument", "is_asked"),
    [
        ("np.ones((6, 6))", True),
        ("np.ones((6, 6))[:, ::n]", False),
        ("np.ones((6, 6))[:, 0][:, None]", False),
        ("np.ones((6, 6), np.complex128).real", False),
    ],
)
def test_a_strided_view_that_a_kernel_passes_stays_allowed(tmp_path, argument, is_asked):
    user = f"@njit\ndef user(n):\n    double({argument}, np.ones((6, 6)))"
    text = built(candidates_for(tmp_path, user, kernel=SQUARES)).data.decode()
    assert ("c_contiguous" in text) == is_asked


def test_the_signature_of_an_inlined_kernel_stays_allowed(tmp_path):
    kernel = DOUBLE.replace("@njit", '@njit("(f4[::1], f4[::1])", inline="always")')
    admitted = widened_types(candidates_for(tmp_path, PLAIN_USER, kernel=kernel))
    assert [known.rank for known in admitted] == [None, None]
