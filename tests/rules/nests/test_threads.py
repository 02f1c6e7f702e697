"""parallel-loop: `prange` for a loop whose iterations are independent."""

import numpy as np
import pytest

from kit import assert_left_alone, assert_same, data, load, messages, outcome, rewrite
from tuned_kit import tuned

THREADS = {"is_measured": True, "allow": frozenset({"threads"})}
ONLY = {"select": frozenset({"parallel-loop"})}
KERNEL = """
    @njit("(f8[:, ::1],)"{options})
    def f(x):
        n, m = x.shape
        out, count, total = {made}, 0, 0.0
        for i in {loop}(n):
            for j in range(m):
                {line}
        return out, count, total
"""


def kernel(line="out[i] += x[i, j]", made="np.zeros(n)", options="", loop="range"):
    code = KERNEL.format(line=line, made=made, options=options, loop=loop)
    return code.replace(f"out, count, total = {made},", f"out = {made}\n        count, total =")


def test_an_index_whose_sign_matters_stays_signed():
    code = kernel("out[i] += x[i, j] * (-i >> 1); count += int(x[i, j])")
    calls = [lambda: (data(9, 3),), lambda: (data(0, 3),)]
    text = assert_same(code, *calls, rules="parallel-loop", **THREADS, **ONLY)
    assert "parallel=True" in text
    assert "i = np.int64(task)" in text


def test_a_serial_prange_is_a_hint_until_threads_are_allowed():
    code = kernel(loop="prange")
    assert "without `parallel=True`" in " ".join(messages(rewrite(code), "hint"))
    assert b"parallel=True" in rewrite(code, **THREADS, **ONLY).rewritten


def test_it_is_a_hint_without_the_flag():
    assert_left_alone(kernel(), "`kfix tune --allow threads`", is_measured=True, **ONLY)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (kernel("total += x[i, j]"), "summed in another order"),
        (kernel("out[i] += out[i - 1]"), "an earlier one wrote"),
        (kernel("out[j] += x[i, j]"), "an earlier one wrote"),
        (kernel("out[i] += np.random.random()"), "random numbers"),
        (kernel("out[i] += 1 / x[i, j]"), "exception could be lost"),
        (kernel(made="x[:, 0] * x[:, 1] + 1"), "array code"),
        (kernel(options=", nogil=True"), "several threads already"),
    ],
)
def test_left_alone(code, reason):
    assert_left_alone(code, reason, **THREADS, **ONLY)


def test_a_float_sum_needs_rounding_too():
    allow = frozenset({"threads", "rounding"})
    assert rewrite(kernel("total += x[i, j]"), is_measured=True, allow=allow, **ONLY).changed


def test_a_kernel_that_a_prange_calls_stays_serial():
    caller = """
    @njit(parallel=True)
    def g(cubes):
        for c in prange(len(cubes)):
            f(cubes[c])
    """
    assert_left_alone(kernel() + caller, "several threads already", **THREADS, **ONLY)


def test_neither_preconditions_nor_a_table_keep_a_loop_from_threads():
    code = """
        @njit
        def f(temps, n):
            out = np.zeros(len(temps))
            for i in range(len(temps)):
                for j in range(1, n):
                    out[i] += math.exp(-j * temps[i]) * math.log1p(j * 0.01)
            return out
    """
    assert "in prange(" in tuned(code, (data(7), 9), allow=frozenset({"threads"}))[1]


@pytest.mark.parametrize(("shape", "place"), [("n", "i"), ("(n, 9)", "i, j")])
def test_a_loop_to_an_integer_argument_gets_threads_for_any_width_of_it(shape, place):
    code = f"""
        @njit
        def f(n, c):
            out = np.ones({shape})
            for i in range(n):
                for j in range(9):
                    out[{place}] += math.sin(3.0 * i / n + c * j)
                    for _ in range(n):
                        out[{place}] *= 0.99
            return out
    """
    before, after = tuned(code, (9, 0.5), allow=frozenset({"threads"}), **ONLY)
    assert "in prange(np.int64(n))" in after
    old, new = load(before)["f"], load(after)["f"]
    for call in (lambda: (np.uint8(200), 0.5), lambda: (np.uint8(20), 0.5)):
        assert outcome(new, call) == outcome(old, call)


WAVES = """
    CELL = np.dtype([("mass", np.float64), ("label", np.int64)])

    @njit
    def f(n, x):
        {made}
        out = np.zeros(len(x))
        for i in range(len(x)):
            for j in range(len(x)):
                out[i] += math.sin({angle} * x[j] * i)
        return out, base
"""


@pytest.mark.parametrize("made", ["base = np.ones(n)", "shape = n, n; base = np.zeros(shape)"])
def test_a_short_unsigned_length_is_read_alike_wherever_it_comes_from(made):
    code = WAVES.format(made=made, angle=1.5)
    before, after = tuned(code, (5, data(4)), allow=frozenset({"threads"}), **ONLY)
    assert "prange" in after.partition("def f")[2]
    old, new = (load(text)["f"] for text in (before, after))
    assert outcome(new, lambda: (np.uint8(200), data(4))) == outcome(
        old, lambda: (np.uint8(200), data(4))
    )


@pytest.mark.parametrize(
    ("made", "angle", "n"),
    [
        ("base = np.zeros(n)", 1.5, (5, 4)),
        ("base = np.zeros((n, n), dtype=CELL)", 1.5, 5),
        ("base = 0", "n[0]", (2.0, (1.0, 2.0))),
        ("base = 0", "n[0]", (2.0, 1.0)),
    ],
)
def test_what_a_parallel_loop_may_not_take_keeps_it_serial(made, angle, n):
    code = WAVES.format(made=made, angle=angle)
    _, after = tuned(code, (n, data(4)), allow=frozenset({"threads"}), **ONLY)
    assert "parallel" not in after
