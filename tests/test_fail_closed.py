"""What kfix cannot classify takes the unsafe reading. Each kind has a control that is rewritten."""

import numpy as np
import pytest

from kfix.api import rewrite_bytes
from kit import PRELUDE, assert_left_alone, assert_same, data, load, new_text, outcome, rewrite
from tuned_kit import tuned

ROW_UPDATE = """
RANK = 1
IS_MATRIX = bool(0)


@njit
def f(x, v, w=None):
    n, m = x.shape[0], 1
    {setup}
    if {test}:
        n, m = x.shape
    for i in range(n):
        x[i] += v / m
"""


def assert_kept(code, *calls):
    """Whatever the rules do, even those that wait to be measured."""
    result = rewrite(code, is_measured=True)
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    for call in calls:
        assert outcome(after, call) == outcome(before, call), result.rewritten.decode()


@pytest.mark.parametrize(
    ("setup", "test"),
    [
        ("nd = x.ndim", "nd == 2"),
        ("nd = x.ndim; rank = nd", "rank > 1"),
        ("is_matrix = x.ndim == 2", "is_matrix"),
        ("pass", "RANK > 1"),
        ("pass", "IS_MATRIX"),
        ("pass", "w is not None and n > 0"),
    ],
)
def test_a_branch_that_may_be_pruned_teaches_nothing(setup, test):
    assert_left_alone(ROW_UPDATE.format(setup=setup, test=test))


def test_a_branch_on_data_is_always_typed():
    code = ROW_UPDATE.format(setup="pass", test="n > 1")
    assert_same(code, lambda: (data(3, 2), 1.0), rules="row-view")


def test_an_unused_statement_beside_a_closure_teaches_nothing():
    code = """
    @njit
    def f(x, v):
        half = lambda t: 0.5 * t
        n, m = x.shape
        for i in range(x.shape[0]):
            x[i] += half(v)
    """
    assert_kept(code, lambda: (data(3), 1.0), lambda: (data(3, 2), 1.0))


@pytest.mark.parametrize(
    ("setup", "test"), [("nd = v.ndim", "nd == 2"), ("is_matrix = v.ndim > 1", "is_matrix")]
)
def test_a_callee_that_is_pruned_through_a_variable_is_not_inlined(setup, test):
    code = f"""
    @njit
    def first(v):
        {setup}
        if {test}:
            t = v[0, 0]
        else:
            t = v[0]
        return np.array([t * 1.0, 1.0])

    @njit("void(f8[:, :], f8[:, :])")
    def f(x, out):
        for i in range(x.shape[0]):
            a = first(x[i])
            out[i, 0] = a[0] + a[1]
    """
    assert_left_alone(code, "prunes its branches")


def test_a_length_in_a_variable_does_not_stop_inlining():
    code = """
    @njit
    def near(v, j):
        n = len(v)
        t = v[j] if j < n else 0.0
        return np.array([t, 1.0])

    @njit("void(f8[:, :], f8[:, :])")
    def f(x, out):
        for i in range(x.shape[0]):
            a = near(x[i], i)
            out[i, 0] = a[0] + a[1]
    """
    assert "near(" not in new_text(code).partition("def f")[2]


def test_an_element_with_a_subscript_may_be_a_string():
    code = """
    @njit
    def f(words):
        for i in range(words.shape[0]):
            if words[i][0] == words[i][-1]:
                words[i] += "!"
    """
    assert_kept(code, lambda: (np.array(["aba", "long"], "U6"),))


@pytest.mark.parametrize("field", ["p.x", "p['x']", "parts[i].x"])
def test_a_field_of_a_record_is_memory(field):
    code = f"""
    POINT = np.dtype([("x", "f8")])

    @njit
    def f(n, steps):
        parts = np.zeros(n, POINT)
        for i in range(n):
            p = parts[i]
            for _ in range(steps):
                parts[i].x += 1.0 + math.tanh({field})
        return parts
    """
    assert_kept(code, lambda: (2, 3))


@pytest.mark.parametrize(
    "step", ["h = h * 31 + np.int64(text[i])", "h += h", "h = h * h + 3", "h = 1000003 * h"]
)
def test_data_integers_wrap(step):
    code = f"""
    @njit("i8[::1](u1[::1])")
    def f(text):
        out = np.empty(text.shape[0], np.int64)
        h = 5381
        for i in range(text.shape[0]):
            {step}
            if i == 0:
                out[i] = 0
            elif h < 0:
                out[i] = -1
            else:
                out[i] = h
        return out
    """
    assert_kept(code, lambda: (np.arange(90, dtype=np.uint8),))


@pytest.mark.parametrize("call", ["head.var()", "np.mean(head)", "math.pow(s, k)", "np.sum(x**k)"])
def test_a_function_that_may_raise_stays_in_a_loop_that_may_not_run(call):
    code = f"""
    @njit("f8[::1](f8[::1], i8, f8, i8)")
    def f(x, cut, s, k):
        out = np.zeros_like(x)
        head = x[:cut]
        for i in range(head.shape[0]):
            out[i] = head[i] * math.exp({call})
        return out
    """
    assert_kept(code, lambda: (np.arange(4.0), 0, 0.0, -1), lambda: (np.arange(4.0), 3, 2.0, 2))


BUFFER = """
import numba
import elsewhere

threaded = prange


@njit({flags})
def f(x, out):
    for i in {iterator}(x.shape[0]):
        t = np.zeros(40)
        for k in range(40):
            t[k] = x[i, k] * k
        out[i] = t[i % 40]
"""


@pytest.mark.parametrize("flags", ["", "parallel=True"])
@pytest.mark.parametrize("iterator", ["prange", "numba.prange", "threaded", "elsewhere.loop"])
def test_no_buffer_leaves_a_loop_that_is_or_may_become_parallel(flags, iterator):
    assert_left_alone(BUFFER.format(flags=flags, iterator=iterator), is_measured=True)


def test_a_buffer_leaves_a_serial_loop():
    text = new_text(BUFFER.format(flags="", iterator="range"), is_measured=True)
    assert text.index("t = np.") < text.index("for i in")


def test_no_call_leaves_a_serial_prange():
    code = """
    @njit("void(f8[::1], f8)")
    def f(x, s):
        for i in prange(x.shape[0]):
            x[i] *= math.erf(s)
    """
    assert_left_alone(code, "nothing leaves a `prange`", is_measured=True)


@pytest.mark.parametrize("copy", ["lo = j", "lo, hi = j, j", "hi = j; lo = hi"])
def test_inlining_does_not_assign_a_copy_of_the_parallel_index(copy):
    code = f"""
    @njit
    def ends(j):
        {copy}
        if lo > 0:
            lo = lo - 1
        return np.array([lo * 1.0, j * 1.0])

    @njit("void(f8[::1])", parallel=True)
    def f(x):
        for i in prange(x.shape[0]):
            e = ends(i)
            x[i] = e[0] + e[1]
    """
    assert_left_alone(code, "index of the `prange`")


TWO_LOOPS = """
@njit
def halves(r):
    return np.array([0.5 * r[0], 0.5 * r[1]])

@njit("f8[::1](f8[:, ::1], f8[::1], f8[::1])", parallel=True)
def f(x, level, other):
    n = x.shape[0]
    out = np.empty(n)
    for i in prange(n):
        h = halves(x[i])
        {written}[i] = h[0] + h[1]
    for i in prange(n):
        out[i] = {read}[i] + 1.0
    return out
"""


def test_inlining_does_not_let_loops_over_overlapping_arguments_fuse():
    assert_left_alone(TWO_LOOPS.format(written="level", read="other"))


def test_loops_that_meet_at_one_index_may_fuse():
    assert "h = halves" not in new_text(TWO_LOOPS.format(written="out", read="out"))


TABLE = """
N = 3
TAPS = np.array([1.0, 2.0, 3.0])
{use}


@njit
def f(out):
    for i in range(out.shape[0]):
        out[i] = np.sum(TAPS * i + np.ones(N))
"""


@pytest.mark.parametrize(
    "use",
    [
        "TAPS.resize(5, refcheck=False)",
        "TAPS.shape = (3, 1)",
        "TAPS.dtype = np.float32",
        "same = TAPS\nsame.shape = (1, 3)",
        "def grow(a):\n    a.resize(5)\ngrow(TAPS)",
        "for table in (TAPS,):\n    table.shape = (3, 1)",
        "setattr(TAPS, 'shape', (3, 1))",
        "globals().update(N=1)",
        "globals()['N'] = 1",
        "exec(open('settings.py').read())",
        "import sys\nsetattr(sys.modules[__name__], 'N', 1)",
        "import sys\n\uff53etattr(sys.modules[__name__], 'N', 1)",  # Python reads a wide s as `s`
    ],
)
def test_a_global_that_the_module_may_change_gives_no_facts(use):
    assert_left_alone(TABLE.format(use=use))


@pytest.mark.parametrize(
    "use",
    ["TAPS[0] = TAPS.sum() / len(TAPS)", "print(TAPS, 2 * TAPS)", "has_n = 'N' in globals()"],
)
def test_a_global_that_is_only_read_or_filled_keeps_its_shape(use):
    assert "np.sum" not in new_text(TABLE.format(use=use))


@pytest.mark.parametrize(
    ("user", "is_changed"),
    [
        ("import lib\nlib.N = 1", False),
        ("import lib as tables\nsetattr(tables, 'N', 1)", False),
        ("from lib import TAPS\nTAPS.shape = (3, 1)", False),
        ("import lib\nprint(lib.N, lib.TAPS.shape)\nsettings.N = 1", True),
    ],
)
def test_a_neighbour_may_change_a_global(tmp_path, user, is_changed):
    source = (PRELUDE + TABLE.format(use="")).encode()
    (tmp_path / "lib.py").write_bytes(source)
    (tmp_path / "user.py").write_text(user)
    assert rewrite_bytes(source, tmp_path / "lib.py").changed == is_changed


def test_a_list_rounds_its_integers_before_the_array_converts_them():
    code = """
    @njit("void(u8[::1], u8[:, ::1])")
    def f(h, out):
        for i in range(len(h)):
            pair = np.array([h[i], i], dtype=np.uint64)
            out[i, 0] = pair[0] + pair[1]
    """
    assert_kept(code, lambda: (np.full(2, 2**60 + 1, np.uint64), np.zeros((2, 2), np.uint64)))


def test_under_fastmath_an_extreme_starts_from_a_finite_number():
    code = """
    @njit("f8(f8[::1])", fastmath=True)
    def f(x):
        return np.min(x + 1.0)
    """
    assert "np.inf" not in assert_same(code, lambda: (data(40),), rules="fuse-reduction")


def test_a_recursive_kernel_gets_no_second_signature():
    code = """
    @njit("f8(f8[:])")
    def f(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i]
        return total + (f(x[::2]) if len(x) > 1 else 0.0)
    """
    assert_left_alone(code, "it is recursive")


def test_a_tuned_kernel_has_no_isinstance_beside_an_unbound_variable():
    code = """
    @njit
    def f(x, out, n):
        for i in range(n):
            out[i] = x[(i + 1) % n] - x.mean()
    """

    def call():
        return np.arange(12.0), np.zeros(12), 12

    before, after = tuned(code, call())
    assert after != before
    assert outcome(load(after)["f"], call) == outcome(load(before)["f"], call)


@pytest.mark.parametrize(
    "flag",
    [
        "is_plain = weights is None",
        "is_plain: bool = weights is None",
        "is_plain = not (weights is not None)",
        "is_plain, n = weights is None, 0",
    ],
)
def test_a_flag_that_numba_prunes_by_may_be_an_integer(flag):
    code = f"""
        @njit
        def f(x, weights=None):
            if x.ndim != 1 or x.dtype.type is not np.float32:
                raise ValueError("x must be a float32 vector")
            {flag}
            if is_plain:
                x[0] = 0.1
            return np.sum(x * is_plain)
    """
    result = rewrite(code)
    before, after = (load(text)["f"] for text in (result.original, result.rewritten))
    call = lambda: (data(9).astype(np.float32), None)  # noqa: E731
    assert outcome(after, call) == outcome(before, call)
