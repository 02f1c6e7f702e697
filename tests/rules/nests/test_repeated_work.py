"""tabulate-nest, integer-bound and reassociate-sum."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, messages, rewrite

TABLES = {"is_measured": True, "select": frozenset({"tabulate-nest"})}
SWEEPS = """
    @njit("(f8[:, ::1], f8[::1], i8)")
    def f(x, w, sweeps):
        n, m = x.shape
        out = np.zeros((n, m))
        {header}
            for i in range(n):
                {body}
            {tail}
        return out
"""
CALLS = [lambda s=sweeps: (data(4, 3), np.sort(data(3)), s) for sweeps in (3, 0)]


def sweeps(*lines, header="for sweep in range(sweeps):", tail="pass"):
    return SWEEPS.format(header=header, body=f"\n{' ' * 16}".join(lines), tail=tail)


SINES = ("for j in range(m):", "    out[i, j] += np.sin(x[i, j]) * sweeps")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (sweeps(*SINES, header="while sweeps > 0:", tail="sweeps -= 1"), "np.empty((n, m))"),
        (sweeps(*SINES, tail="if out[0, 0] > 1: break"), "if sweeps > 0:"),
        (
            sweeps(
                "a = x[i, 0] * 0.1", "for j in range(sweeps):", "    out[i, 0] += np.cos(a * j)"
            ),
            "<= 2**22",
        ),
        (
            sweeps(
                *("top = total = 0.0", "for j in range(m):", "    top = max(top, x[i, j])"),
                *("    total += w[j]", "out[i, 0] += top * sweep - total"),
            ),
            "top_table",
        ),
    ],
)
def test_tables(code, expected):
    assert expected in assert_same(code, *CALLS, rules="tabulate-nest", **TABLES)


def test_a_call_that_raises_does_so_only_if_the_loops_reach_it():
    code = sweeps("out[i, 0] += np.interp(x[i, 0], w, w)")
    empty = [lambda s=sweeps: (data(4, 3), data(0), s) for sweeps in (2, 0)]
    assert_same(code, *CALLS, *empty, rules="tabulate-nest", **TABLES)


def test_work_that_cannot_raise_goes_ahead_of_a_division_that_may():
    code = """
        @njit("(f8[::1], f8[::1], f8[::1])")
        def f(out, given, mass):
            assert len(out) == len(mass) {known}
            x = given.copy()
            while out[0] < 9:
                for i in range(len(out)):
                    out[i] += np.sin(x[i])
                    out[i] += 3.0 / mass[i]
    """
    calls = [lambda m=m: (np.ones(3), data(3), np.array([1.0, m, 2.0])) for m in (4.0, 0.0)]
    fitting = code.format(known="and len(out) == len(given)")
    assert_same(fitting, *calls, rules="tabulate-nest", **TABLES)
    assert_left_alone(code.format(known=""), "within bounds", **TABLES)
    dividing = fitting.replace("sin(x[i])", "sin(1 / x[i])")
    assert_left_alone(dividing, "other elements written", **TABLES)


def test_samples_that_fit_let_a_loop_that_writes_an_argument_look_them_up():
    code = """
        @njit("(f8[::1], f8[::1], f8[::1], f8[::1], f8)")
        def f(out, given, samples, heights, end):
            assert {known}
            x, xp, fp, t = given.copy(), samples.copy(), heights.copy(), 0.0
            while t < end:
                out[0] += 1
                for i in range(len(x)):
                    out[i] += np.interp(x[i], xp, fp)
                t += 0.5
    """
    tables = ([0, 1, 1, 2], [3, 1, 1, 0, 2, 2, 5], [0, np.nan, 1, 1, 1, 4], [1])
    calls = [
        lambda xp=xp: (np.zeros(9), np.arange(9) / 2, np.array(xp, float), data(len(xp)), 1.0)
        for xp in tables
    ]
    fitting = code.format(known="len(samples) == len(heights) and len(samples) > 0")
    assert_same(fitting, *calls, rules="tabulate-nest", **TABLES)
    for known in ("len(samples) == len(heights)", "0 < len(samples) <= len(heights)"):
        assert_left_alone(code.format(known=known), "lengths of its samples", **TABLES)


@pytest.mark.parametrize(
    "code",
    [
        sweeps(*SINES, tail="x[0, 0] += 1"),
        sweeps("if x[i, 0] > 0: continue", *SINES),
        sweeps(*SINES, "if out[i, 0] > 1: break"),
        sweeps(*SINES, header="for sweep in prange(sweeps):"),
        sweeps("for j in range(i):", "    out[i, 0] += np.sin(x[i, 0] * j)"),
        sweeps("w[0] += np.interp(x[i, 0], x[0], x[1])"),
    ],
)
def test_no_table(code):
    assert_left_alone(code, **TABLES)


@pytest.mark.parametrize("relation", ["<", "<="])
def test_a_float_bound_is_rounded_once(relation):
    code = f"""
        @njit("(f8,)")
        def f(limit):
            k = 1
            while k {relation} limit:
                k += 2
                if k > 50:
                    break
            return k
    """
    limits = (7.0, 7.5, 1.0, 0.5, -3.0, np.nan, np.inf, -np.inf)
    assert_same(code, *(lambda x=x: (x,) for x in limits), rules="integer-bound")


def test_a_counter_that_may_leap_keeps_its_float_bound():
    code = """
        @njit("(f8,)")
        def f(limit):
            k = 1
            while k < limit:
                k *= 3
            return k
    """
    assert_left_alone(code, "small steps", is_measured=True)


SUM = """
    @njit{flags}
    def scaled(v):
        return v * 0.1

    @njit("(f8[::1],)")
    def f(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i]
        return {result}
"""
ROUNDING = {"is_measured": True, "allow": frozenset({"rounding"})}


def test_a_sum_is_reassociated_only_with_the_flag():
    code = SUM.format(flags="(fastmath=False)", result="scaled(total)")
    assert_left_alone(code, is_measured=True)
    result = rewrite(code, **ROUNDING)
    assert b'@njit("(f8[::1],)", fastmath={"reassoc"})' in result.rewritten
    assert load(result.rewritten)["f"](np.arange(100.0)) == 495


@pytest.mark.parametrize(
    ("result", "reason"),
    [("scaled(total)", "`scaled` would inherit"), ("(total + 1e16) - 1e16", "rounding error")],
)
def test_a_sum_stays_in_order(result, reason):
    assert_left_alone(SUM.format(flags="", result=result), reason, **ROUNDING)


def test_an_index_that_a_helper_makes_a_float_is_pointed_out():
    code = """
        @njit{signature}
        def halvings(value):
            count = 0
            while value > 1:
                value = value // 2
                count += 1
            return count

        @njit(parallel=True)
        def f(out):
            for n in prange(len(out)):
                out[n] = halvings(n)
    """
    assert "`np.int64(n)`" in " ".join(messages(rewrite(code.format(signature="")), "hint"))
    assert not messages(rewrite(code.format(signature='("(i8,)")')), "hint")
