"""inline-call."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, module_text, new_text

ALL = "inline-call scalar-temporary element-loop"


def test_names_of_caller_and_callee_do_not_mix():
    assert_same(
        """
        @njit
        def pair(i, j):
            k = 10 * i - j
            i += 1
            x = np.zeros(2) + k * i
            return x

        @njit
        def f(n):
            k = 0.5
            x = np.zeros((n, 2))
            for i in range(n):
                for j in range(n):
                    part = pair(j, i)
                    x[i] += part * k + j
            return x
        """,
        lambda: (3,),
        rules=ALL,
    )


def test_early_return_and_default_argument():
    text = assert_same(
        """
        @njit
        def push(r, gain=2.0):
            if r > 2:
                return np.zeros(2)
            return np.array([gain * r, 1.0 / (r + 1)])

        @njit
        def f(n):
            x = np.ones((n, 2))
            for i in range(n):
                x[i] -= push(i)
            return x, push(1)
        """,
        lambda: (5,),
        rules=ALL,
    )
    assert "push(i)" not in text


def test_closure_reads_its_free_variables_at_the_call():
    text = assert_same(
        """
        @njit
        def f(n):
            rate = 1.0
            step = lambda t: np.full(3, rate * t)
            x = np.zeros((n, 3))
            for i in range(n):
                rate *= 0.5
                x[i] = step(i) + step(i + 1)
            return x
        """,
        lambda: (4,),
        rules=ALL,
    )
    assert "lambda" not in text


def test_division_in_the_callee_raises_before_any_write():
    assert_same(
        """
        @njit
        def f(n):
            share = lambda i: np.array([1.0, 1.0 / (2 - i)])
            x = np.zeros((n, 2))
            for i in range(n):
                part = share(i)
                x[i] += part
            return x
        """,
        lambda: (2,),
        lambda: (3,),
        rules=ALL,
    )


def test_comments_of_a_closure_move_with_its_code():
    text = new_text(
        '''
        @njit
        def f(n):
            # what one node pulls with
            def pull(a):
                """Equal on all axes."""
                size = np.sqrt(a)  # grows slowly
                return np.zeros(3) + size

            x = np.zeros((n, 3))
            for i in range(n):
                part = pull(i)
                x[i] += part
            return x
        '''
    )
    assert (
        "    for i in range(n):\n"
        "        # what one node pulls with\n"
        "        # Equal on all axes.\n"
        "        size = np.sqrt(i)  # grows slowly\n"
    ) in text


@pytest.mark.parametrize(
    ("callee", "caller", "extra", "reason"),
    [
        ("njit(fastmath=False)", "njit(fastmath=True)", "", "fastmath"),
        ("njit", "njit(fastmath=True)", "@njit\ndef other(): return g(1)", "fastmath"),
        ("njit", "njit(error_model='numpy')", "", "error_model"),
        ("njit(boundscheck=True)", "njit", "", "boundscheck"),
        ("njit('f8[::1](i1)')", "njit", "", "signature"),
        ("njit", "njit", "def patch():\n    global SCALE\n    SCALE = 3.0", ""),
        ("njit", "njit", "def patch():\n    global g\n    g = None", ""),
    ],
)
def test_refusals(callee, caller, extra, reason):
    assert_left_alone(
        f"""
SCALE = 2.0

@{callee}
def g(i):
    return np.zeros(3) + SCALE / i

@{caller}
def f(n):
    total = 0.0
    for i in range(n):
        total += g(i)[0] + g(i + 1)[1]
    return total

{extra}
""",
        reason,
    )


def test_inlining_is_taken_back_if_the_array_stays():
    assert_left_alone(
        """
        @njit
        def f(n):
            make = lambda i: np.zeros(3) + i
            kept = [np.ones(3)]
            for i in range(n):
                kept.append(make(i))
            return kept
        """,
        "no allocation would go",
    )


def test_closure_stays_if_only_its_inlining_makes_numba_drop_what_would_not_compile():
    code = """
        @njit("void(uint64[::1])")
        def f(h):
            def helper(t):
                return np.array((t, t, t))
            for i in range(h.shape[0]):
                y = helper(h[i])
                y[:] += y - 3
    """
    text = new_text(code)
    assert "helper(h[i])" in text
    load(module_text(text))


KICKS = """
GAIN = 0.75

@njit
def kick(t, gain=GAIN, turn=np.pi):
    v = np.empty(2)
    v[0] = gain * t
    v[1] = turn - t
    return v

@njit
def f(n):
    x = y = 0.5
    for i in range(n):
        a, b = kick(x * i)
        x += a
        y -= b * x
    return x, y
"""


def test_an_unpacked_result_with_named_defaults_goes_straight_to_its_targets():
    text = assert_same(KICKS, lambda: (5,), rules="inline-call scalar-temporary")
    assert "a = GAIN * " in text and "b = np.pi - " in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("@njit\ndef f", "GAIN = 2.0\n\n@njit\ndef f"),  # the default keeps the first value
        ("def f(n)", "def f(n, GAIN)"),
        ("gain * t", "gain**t"),
        ("gain=GAIN", "gain=2**-1"),
    ],
)
def test_a_default_that_may_mean_something_else_in_the_caller_is_not_copied(old, new):
    assert "= kick(" in new_text(KICKS.replace(old, new))


def test_a_default_does_not_meet_the_parameter_of_its_own_name():
    code = KICKS.replace("gain", "GAIN").replace("    v = np", "    GAIN += t\n    v = np")
    assert_same(code, lambda: (5,), rules="inline-call scalar-temporary")


def test_a_target_that_the_helper_still_reads_is_set_last():
    code = KICKS.replace("a, b = kick(x * i)\n        x += a", "x, b = kick(x)")
    assert_same(code, lambda: (5,), rules="inline-call scalar-temporary")


def test_too_many_targets_still_fail():
    code = KICKS.replace("a, b = ", "a, b, c = ")
    assert "a, b, c = kick(" in new_text(code)


def test_a_twin_knows_a_default_that_python_computes():
    code = KICKS.replace("gain=GAIN", "gain=-GAIN / 3").replace("v[0] = gain * t", "v[0] = t")
    code = code.replace("return v", "return v * gain")
    assert "= _kick(" in new_text(code, is_measured=True)


GAPS = """
LOW, HIGH = 0, -1

@njit
def gap(a, b):
    if a[HIGH] < b[LOW]:
        return b[LOW] - a[HIGH]
    return 0.0

@njit("f8(f8[:, :])")
def f(x):
    total = 0.0
    for i in range(len(x)):
        own = x[i]
        for j in range(i):
            total += gap(x[j, :], own)
    return total
"""


def test_a_helper_that_branches_on_a_named_row_indexes_the_table():
    text = assert_same(GAPS, lambda: (data(6, 3),), lambda: (data(3, 6).T,), rules="inline-call")
    assert "if x[j, HIGH] < own[LOW]:" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gap(x[j, :], own)", "gap(b=own, a=own)"),
        ("j in range(i):\n            total += gap(x[j, :], own)", "r in x: total += gap(r, r)"),
        ("if a[HIGH] < b[LOW]:\n        return b[LOW] - a[HIGH]\n    return 0.0",
         "return b[LOW] if a[HIGH] < b[LOW] else 0.0"),
    ],
)  # fmt: skip
def test_other_ways_to_branch_on_rows(old, new):
    assert "+= gap(" not in new_text(GAPS.replace(old, new))


@pytest.mark.parametrize("view", ["x[j, 1:]", "x[j, ::-1]", "x[:, j]"])
def test_a_view_that_is_no_whole_row_keeps_its_slice(view):
    assert f"a = {view}" in new_text(GAPS.replace("x[j, :]", view))


def test_a_parameter_that_hides_a_constant_is_not_taken_for_it():
    code = GAPS.replace("gap(a, b)", "gap(a, b, HIGH)").replace("own)", "own, j)")
    assert "if x[j][j] < own[LOW]:" in new_text(code)


def test_tune_inlines_a_helper_that_reduces_rows():
    code = """
        @njit
        def misfit(a, b):
            d = a - b
            return (d * d).sum()

        @njit("f8(f8[:, ::1], i8)")
        def f(x, g):
            best = np.inf
            for row in x:
                best = min(best, misfit(x[g, :], row))
            return best
    """
    others = frozenset({"twin-call", "lockstep-loop"})
    rules = "inline-call fuse-temporary fuse-reduction"
    calls = (lambda: (data(4, 5), 1), lambda: (np.zeros((2, 0)), 0))
    assert "x[g, k]" in assert_same(code, *calls, rules=rules, is_measured=True, ignore=others)
